"""What differs between pandas 2 and later versions."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from parquet_vec.format.schema.times import time_zone

_IS_VERSION_2 = pd.__version__.startswith("2.")
COPIES_ON_WRITE = not _IS_VERSION_2
"""Whether copy-on-write can be relied on. In version 2 it is an option, which may be turned off later."""


def text_dtype() -> Any:
    """The dtype that pandas gives to text. In version 2 it is `object`, unless an option says otherwise."""
    return pd.Index([""]).dtype if _IS_VERSION_2 else pd.StringDtype(na_value=np.nan)


def pandas_zone(name: str) -> Any:
    """Return the time zone of a name, or None. Version 2 needs pytz's zones, which equal no others."""
    zone = time_zone(name)
    if zone and _IS_VERSION_2:
        with suppress(KeyError):
            return pd.DatetimeTZDtype(tz=name).tz
    return zone


def arrow_strings(array: Any, dtype: pd.StringDtype) -> Any:
    """Wrap a pyarrow array of large strings in a pandas array."""
    return dtype.__from_arrow__(array) if _IS_VERSION_2 else pd.arrays.ArrowStringArray(array, dtype=dtype)


def frame_from_blocks(
    blocks: list[tuple[Any, np.ndarray]], index: pd.Index, labels: pd.Index
) -> pd.DataFrame:
    """Build a frame from (array, column positions) pairs, without copying or inferring anything."""
    if _IS_VERSION_2:
        from pandas.core.internals import BlockManager, make_block

        manager = BlockManager([make_block(*block, ndim=2) for block in blocks], [labels, index])
        return pd.DataFrame._from_mgr(manager, manager.axes)
    from pandas.api.internals import create_dataframe_from_blocks

    return create_dataframe_from_blocks(blocks, index, labels)
