"""What differs between pandas 2 and later versions."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from parquet_vec.format.schema.times import time_zone

_IS_VERSION_2 = pd.__version__.startswith("2.")
COPIES_ON_WRITE = not _IS_VERSION_2
"""In version 2 that is an option, which may be turned off while a frame lives."""


def text_dtype() -> Any:
    """The dtype that pandas gives to text. In version 2 it is `object`, unless an option says otherwise."""
    return pd.Index([""]).dtype if _IS_VERSION_2 else pd.StringDtype(na_value=np.nan)


def pandas_zone(name: str) -> Any:
    """The time zone of this name, or None. Version 2 makes pytz's zones, which equal no others."""
    zone = time_zone(name)
    if zone and _IS_VERSION_2:
        with suppress(KeyError):
            return pd.DatetimeTZDtype(tz=name).tz
    return zone


def arrow_strings(array: Any, dtype: pd.StringDtype) -> Any:
    """pandas' array around pyarrow's large strings."""
    return dtype.__from_arrow__(array) if _IS_VERSION_2 else pd.arrays.ArrowStringArray(array, dtype=dtype)


def frame_from_blocks(
    blocks: list[tuple[Any, np.ndarray]], index: pd.Index, labels: pd.Index
) -> pd.DataFrame:
    """A frame of arrays, each with its columns' positions. Nothing is copied or inferred."""
    if _IS_VERSION_2:
        from pandas.core.internals import BlockManager, make_block

        manager = BlockManager([make_block(*block, ndim=2) for block in blocks], [labels, index])
        return pd.DataFrame._from_mgr(manager, manager.axes)
    from pandas.api.internals import create_dataframe_from_blocks

    return create_dataframe_from_blocks(blocks, index, labels)
