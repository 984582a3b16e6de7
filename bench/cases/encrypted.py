"""Encrypted files, at pyarrow's defaults but for their shape."""

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED, PLAIN, single
from bench.contenders.encrypted import encrypted
from bench.data.columns import Column
from bench.data.encrypted import Encrypted
from bench.data.files import Random

_FILES = {
    "gcm": Encrypted(Random(MIXED, MILLION)),
    "gcm-ctr": Encrypted(Random(MIXED, MILLION), "AES_GCM_CTR_V1"),
    "column-keys": Encrypted(Random(MIXED, MILLION), has_column_keys=True),
    "uncompressed-doubles": Encrypted(single("double", **PLAIN)),
    "700-row-pages": Encrypted(Random(MIXED, 500_000, {"max_rows_per_page": 700})),
    "400-row-groups": Encrypted(Random(MIXED, 200_000, {"row_group_size": 500})),
    "2000-row-file": Encrypted(Random(MIXED, 2000, exact=True)),
    "300-column-keys": Encrypted(
        Random({f"c{n}": Column("double") for n in range(300)}, 2000), has_column_keys=True
    ),
}
CASES = [
    Case(f"encrypted/{name}", [file], encrypted, {"has_column_keys": file.has_column_keys})
    for name, file in _FILES.items()
]
