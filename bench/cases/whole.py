"""Whole reads."""

from bench.cases.case import Case
from bench.cases.files import LINEITEM, MILLION, MIXED, PLAIN, classic_twelve, shaped, single
from bench.contenders import hand_over, whole
from bench.data.files import WRITERS, Random, Recipe, Tpch
from bench.measure.floor import floor


def _encoded(kind: str, encoding: str, rows: int = 2 * MILLION) -> Random:
    return single(kind, rows=rows, column_encoding=encoding, **PLAIN)


_ENCODINGS = {
    "delta-int32": _encoded("int32", "DELTA_BINARY_PACKED"),
    "delta-int64-sorted": _encoded("sorted", "DELTA_BINARY_PACKED"),
    "delta-int64-random": _encoded("int64", "DELTA_BINARY_PACKED"),
    "delta-length-text": _encoded("text", "DELTA_LENGTH_BYTE_ARRAY", MILLION),
    "delta-byte-array-urls": _encoded("urls", "DELTA_BYTE_ARRAY", MILLION),
    "byte-stream-split-float": _encoded("float", "BYTE_STREAM_SPLIT"),
    "byte-stream-split-double": _encoded("double", "BYTE_STREAM_SPLIT"),
    "rle-bool": _encoded("bool", "RLE"),
    "dictionary-int64-10000": single("int64-10000"),
    "dictionary-skewed": single("skewed"),
    "dictionary-runs": single("runs"),
    "dictionary-text-10000": single("labels-10000"),
    "dictionary-fallback-text": single("text", rows=MILLION),
}
_TYPES = {
    "bool": _encoded("bool", "PLAIN"),
    **{kind: single(kind, **PLAIN) for kind in ("int16", "int64", "double", "timestamp")},
    **{kind: single(kind) for kind in ("int8", "date")},
    **{kind: single(kind, rows=MILLION, **PLAIN) for kind in ("decimal9", "decimal18", "decimal38")},
    **{kind: single(kind, rows=MILLION, **PLAIN) for kind in ("fixed16", "binary", "short-text", "unicode")},
    "int96": single("timestamp", rows=MILLION, use_deprecated_int96_timestamps=True, **PLAIN),
    "double-1%-null": single("double", 0.01, **PLAIN),
    "double-10%-null": single("double", 0.1, **PLAIN),
}
_SHAPES = {
    "pages-of-1mb": shaped(max_rows_per_page=MILLION),
    "one-row-group": shaped(row_group_size=2 * MILLION),
}
_NESTED = {
    "int-lists": single("int-lists", rows=500_000, **PLAIN),
    "int-lists-10%-null": single("int-lists", 0.1, 500_000, **PLAIN),
    "text-lists": single("text-lists", rows=300_000, **PLAIN),
    "label-lists": single("label-lists", rows=300_000),
    "lists-of-lists": single("list-lists", rows=100_000, **PLAIN),
    "structs": single("structs", 0.1, MILLION),
    "maps": single("maps", rows=200_000),
}
_EMBEDDINGS = single("embeddings", rows=10_000, **PLAIN)
_FRAME = Random(MIXED, 500_000)
_CHECKSUMS = {"write_page_checksum": True}
_NO_CHECKSUMS = {"page_checksum_verification": False}


def _reads(suite: str, files: dict[str, Recipe], target: str = "") -> list[Case]:
    options = {"mapped": target == "uncompressed"}
    return [Case(f"{suite}/{name}", [file], options=options, target=target) for name, file in files.items()]


CASES = [
    *_reads("classic-small", classic_twelve(80_000, 40_000), "uncompressed"),
    *_reads("classic-large", classic_twelve(5 * MILLION, MILLION), "uncompressed"),
    *_reads("encodings", _ENCODINGS, "uncompressed"),
    *_reads("types", _TYPES, "uncompressed"),
    *_reads("lineitem", {"uncompressed": LINEITEM}, "uncompressed"),
    Case("lineitem/snappy", [Tpch(codec="SNAPPY")], target="other-files"),
    Case("lineitem/zstd", [Tpch(codec="ZSTD(1)")], target="other-files"),
    *_reads("writers", {writer: Random(MIXED, 500_000, writer=writer) for writer in WRITERS}, "other-files"),
    *_reads("shapes", _SHAPES, "uncompressed"),
    *_reads("nested", _NESTED),
    Case("nested/embeddings-to-2d", [_EMBEDDINGS], hand_over.to_numpy, floor=floor),
    Case("hand-over/pandas", [_FRAME], hand_over.to_pandas, target="everyday", floor=floor),
    Case("hand-over/polars", [_FRAME], hand_over.to_polars, target="everyday", floor=floor),
    Case("hand-over/arrow", [_FRAME], hand_over.to_arrow, target="other-results", floor=floor),
    Case("hand-over/numpy", [_TYPES["double"]], hand_over.to_numpy, target="other-results", floor=floor),
    Case("hand-over/pylist", [Random(MIXED, 30_000)], hand_over.to_pylist, target="other-results"),
    Case("checks/checksums-snappy", [Random(MIXED, 500_000, _CHECKSUMS)], whole.without_check, _NO_CHECKSUMS),
    Case(
        "checks/checksums-plain", [single("int64", **PLAIN, **_CHECKSUMS)], whole.without_check, _NO_CHECKSUMS
    ),
    Case("checks/utf8-ascii", [_TYPES["short-text"]], whole.without_check, {"binary_columns": ["x"]}),
    Case("checks/utf8-unicode", [_TYPES["unicode"]], whole.without_check, {"binary_columns": ["x"]}),
]
