"""Chooses the source of each row, and packs tokens. Saved loader states count on what these kernels give."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, kernel
from parquet_vec.kernels.runtime.memory import copy_bytes, least, load_i64, store_i32, store_i64


@kernel
def choose_sources(weights: Input, total: int, credits: Output, choices: Output) -> None:
    """Write the int32 number of each row's source, which is the one that is furthest behind its share.

    `weights` add up to `total`. A source's credit is the rows that it is owed, times `total`. Both are int64.
    """
    for row in range(choices.end - choices.start >> 2):
        chosen = 0
        most = 0
        for source in range(weights.end - weights.start >> 3):
            credit = load_i64(credits.start, source) + load_i64(weights.start, source)
            store_i64(credits.start, source, credit)
            if credit > most:
                chosen = source
                most = credit
        store_i64(credits.start, chosen, most - total)
        store_i32(choices.start, row, chosen)


@kernel
def pack_rows(
    tokens: Input,
    offsets: Input,
    lists: Input,
    width: int,
    separator: Input,
    first_document: int,
    document: int,
    position: int,
    rows: Input,
    length: int,
    filled: int,
    packed: Output,
    positions: Output,
    stops: Output,
) -> tuple[int, int, int]:
    """Copy documents into some `rows` of two matrices, until those rows are full or the documents run out.

    `lists` has each document's number among the lists that `offsets` cut the tokens into. A token has `width`
    bytes, and `separator` is one token or none.

    The copy starts at `position` in `document`, and the rows have `filled` tokens already. Those three
    numbers are returned for the next call. For each row, `stops` gets the document, counted from
    `first_document`, and the position where it ends.
    """
    separators = 1 if separator.end > separator.start else 0
    wanted = (rows.end - rows.start >> 3) * length
    while filled < wanted and document < lists.end - lists.start >> 3:
        number = load_i64(lists.start, document)
        start = load_i64(offsets.start, number)
        size = load_i64(offsets.start, number + 1) - start
        if size == 0 or position >= size + separators:
            document += 1
            position = 0
            continue
        row = filled // length
        column = filled - row * length
        target = load_i64(rows.start, row) * length + column
        count = least(size + separators - position, length - column)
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
