"""Packs lists of tokens into rows of one length. Saved loader states count on what this kernel gives."""

from __future__ import annotations

from parquet_vec.kernels.rows.take import prefetch_run
from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import copy_bytes, least, load_i64, store_i32, store_i64

_DOCUMENTS_AHEAD = 4


@kernel
def pack_rows(
    tokens: Input,
    offsets: Input,
    lists: Input,
    width: int,
    separator: Input,
    first_document: int,
    position: int,
    rows: Input,
    length: int,
    filled: int,
    packed: Output,
    positions: Output,
    stops: Output,
) -> tuple[int, int, int]:
    """Copy documents into some `rows` of two matrices, until those rows are full or the documents run out.

    A *document* is a list of tokens of `width` bytes each. `lists` has each document's number among the lists
    that `offsets` cut `tokens` into. `separator`, which follows each document, is one token or none. The copy
    starts at `position` in the first document, and the rows have `filled` tokens already.

    Each row has `length` tokens. `packed` gets the tokens, and `positions` gets each token's int32 position
    in its document. For each row, `stops` gets the document in which it ends, counted from `first_document`,
    and the position there. `rows`, `lists`, `offsets` and `stops` are int64.

    Return the number of finished documents, and the new `position` and `filled`.
    """
    separators = 1 if separator.end > separator.start else 0
    documents = lists.end - lists.start >> 3
    document = 0
    while filled < (rows.end - rows.start >> 3) * length and document < documents:
        coming = load_i64(lists.start, least(document + _DOCUMENTS_AHEAD, documents - 1))
        prefetch_run(tokens.start, width, offsets.start, offsets.start, coming)
        number = load_i64(lists.start, document)
        start = load_i64(offsets.start, number)
        size = load_i64(offsets.start, number + 1) - start
        if size == 0 or position >= size + separators:
            document += 1
            position = 0
            continue
        row = load_i64(rows.start, filled // length)
        target = row * length + filled % length
        count = least(size + separators - position, length - filled % length)
        stored = least(count, size - position)
        copy_bytes(packed.start + target * width, tokens.start + (start + position) * width, stored * width)
        if stored < count:
            copy_bytes(packed.start + (target + stored) * width, separator.start, width)
        for index in range(count):
            store_i32(positions.start, target + index, position + index)
        position += count
        filled += count
        store_i64(stops.start, 2 * row, first_document + document)
        store_i64(stops.start, 2 * row + 1, position)
    return document, position, filled
