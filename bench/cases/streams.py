"""Batches, rows, peak memory, queries and the command line."""

from bench.cases.case import Case
from bench.cases.files import LINEITEM, MILLION, MIXED, PLAIN, TINY_GROUPS, UNCOMPRESSED, classic_twelve
from bench.contenders import streams, tpch
from bench.contenders.command_line import cat
from bench.data.files import Random, Tpch
from bench.measure.floor import floor

_THREE_COLUMNS = {name: MIXED[name] for name in ("id", "amount", "note")}
_MIXED = Random(MIXED, 500_000, UNCOMPRESSED)


def _one_row_group(megabytes: int) -> Random:
    rows = megabytes * MILLION // 55
    return Random(_THREE_COLUMNS, rows, UNCOMPRESSED | PLAIN | {"row_group_size": rows}, exact=True)


CASES = [
    *[
        Case(f"batches/{name}", [file], streams.batches, target="everyday", floor=floor)
        for name, file in classic_twelve(MILLION, 500_000).items()
    ],
    *[
        Case(f"batch-sizes/{n}", [_MIXED], streams.batches, {"size": n}, "other-results")
        for n in (1024, 4096, 16_384, 65_536)
    ],
    Case("tiny-parts/batches-of-2000-row-groups", [TINY_GROUPS], streams.batches, target="everyday"),
    Case("default-batches/against-read-table", [LINEITEM], streams.against_read_table),
    Case("rows/iter-rows", [Random(MIXED, 30_000)], streams.rows, target="other-results"),
    Case("memory/5-to-500-mb-row-group", [_one_row_group(5), _one_row_group(500)], contenders=None),
    *[Case(f"tpch/{name}", [LINEITEM, Tpch("orders")], tpch.query, {"name": name}) for name in tpch.QUERIES],
    Case("cat/lineitem-as-csv", [Tpch(factor=0.5)], cat, {"format": "csv"}, rounds=3),
    Case("cat/mixed-as-json", [Random(MIXED, 2 * MILLION)], cat, {"format": "json"}, rounds=3),
]
