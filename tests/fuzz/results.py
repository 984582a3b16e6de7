"""What is checked of whatever a damaged file still gives."""

import re

import numpy as np
import pyarrow as pa

import parquet_vec as pv

# A damaged number is still a number: no reader can tell it from the one written, and no consumer overruns.
_ONLY_OUT_OF_RANGE = re.compile("does not fit in precision|not within the acceptable range")


def contents(vector, threads=1):
    """Every byte that a vector shows, for comparing two reads."""
    parts = [vector.size, vector.is_null().tobytes()]
    if isinstance(vector, pv.StructVector):
        assert all(field.size == vector.size for field in vector.fields)
        return [*parts, *(contents(field, threads) for field in vector.fields)]
    if isinstance(vector, pv.ListVector):
        return [*parts, vector.offsets.tobytes(), contents(vector.items, threads)]
    if isinstance(vector, pv.BinaryColumnVector):
        # Threads number the buffers in any order, so a view's last eight bytes are compared by their effect.
        # That order also decides whether a selection's buffers are joined.
        buffers = np.bincount(np.concatenate([np.zeros(1, np.uint8), *vector.buffers])).tolist()
        if threads > 1:  # and whether a page that has only short values is given back
            buffers = None
        return [*parts, vector.values[:, :8].tobytes(), vector.to_offsets()[1].tobytes(), buffers]
    if isinstance(vector, pv.DictionaryVector):
        parts.append(contents(vector.dictionary, threads))
    return [*parts, vector.values.tobytes()]


def validate(arrow):
    """Check every offset, view, key and text of a pyarrow array or table."""
    try:
        arrow.validate(full=True)
    except pa.ArrowInvalid as error:
        if not _ONLY_OUT_OF_RANGE.search(str(error)):
            raise


def table_contents(table, threads=1):
    assert all(column.size == table.num_rows for column in table)
    return [contents(column, threads) for column in table]
