"""Write TPC-H lineitem as pyarrow does by default, show some of its rows, and race the rivals on it."""

import sys

import parquet_vec as pv
from bench.cases import select
from bench.data.files import Data
from bench.report import tables
from bench.runner import DEFAULT_SECONDS, run

_SHOWN = ["l_orderkey", "l_extendedprice", "l_shipdate", "l_shipmode", "l_comment"]


def main(data: Data) -> int:
    """Run the demo. The status is 1 if we failed a case or a result differed."""
    [case] = select(["snappy/lineitem-pyarrow"])
    print("Reading TPC-H lineitem as pyarrow writes it by default, with Snappy.")
    print("The first run also generates it and compiles the kernels.", flush=True)
    path = data.path(case.files[0])
    footer, head = pv.read_metadata(path), pv.dataset(path, columns=_SHOWN).head()
    rows = [{name: str(value) for name, value in row.items()} for row in head.to_pylist()]
    tables.show([tables.Sheet(f"{footer.num_rows:,} rows, {footer.num_columns} columns", rows)], [])
    results = run([case], data, [1], DEFAULT_SECONDS)
    tables.show(list(tables.sheets(results)), [tables.LEGEND, *tables.origins(results)])
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    sys.exit(main(Data()))
