"""Shuffled epochs."""

from typing import Any

from bench.cases.case import Case
from bench.cases.files import MILLION, MIXED
from bench.contenders import epochs, packing
from bench.data.columns import Column
from bench.data.files import Random
from bench.data.training import Tokens

_DEFAULT_BUFFER = 256 << 20
_EMBEDDINGS = {"id": Column("sequence"), "embedding": Column("embeddings")}


def _cases(suite: str, contenders: Any, shrunk: int = 1, rounds: int = 3) -> list[Case]:
    """Each file is larger than the buffer once it is decoded."""
    files = {
        "token-lists": (Tokens(160_000 // shrunk), 256),
        "embeddings": (Random(_EMBEDDINGS, 110_000 // shrunk), 256),
        "mixed-table": (Random(MIXED, 4 * MILLION // shrunk), 1024),
    }
    buffer = {"buffer_bytes": _DEFAULT_BUFFER // shrunk}
    return [
        Case(f"{suite}/{name}", [file], contenders, {"size": size} | buffer, rounds=rounds)
        for name, (file, size) in files.items()
    ]


def _packing_case(name: str, contenders: Any, rounds: int, shrunk: int = 1, **options: int) -> Case:
    """The files' sizes are about in the proportion of their weights."""
    files: list[Any] = [Tokens(160_000 // shrunk), Tokens(70_000 // shrunk)]
    return Case(name, files, contenders, options | {"buffer_bytes": _DEFAULT_BUFFER // shrunk}, rounds=rounds)


CASES = [
    *_cases("epochs", epochs.against_pyarrow, rounds=2),
    *_cases("epochs-datasets", epochs.against_datasets, shrunk=8),  # at full size it takes minutes
    *_cases("shuffle-cost", epochs.against_stream, rounds=5),
    *[
        _packing_case(f"packing-datasets/small-batches-of-{size}", packing.against_datasets, 2, 16, size=size)
        for size in (8, 64)
    ],
    _packing_case("packing-datasets/large-batches-of-64", packing.against_datasets, 1, size=64),
    *[
        _packing_case(
            f"packing-cost/batches-of-{size}-for-{count}-epochs",
            packing.against_plain_loader,
            3,
            size=size,
            epochs=count,
        )
        for size, count in [(8, 1), (64, 1), (64, 3)]
    ],
]
