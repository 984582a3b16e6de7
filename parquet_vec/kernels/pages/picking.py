"""Keeps only the wanted values of a task's pages, and copies their text out of private pages.

A *private* page lasts only as long as its task. A view that belongs in the result but still points into such
a page is *loose*, so its bytes must be copied to one of the leaf's text buffers.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.gather import gather
from parquet_vec.kernels.encodings.dictionary_indices import read_wanted_indices
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    fill_bytes,
    load_u32,
    store_i32,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import load_bytes, load_lanes, store_register
from parquet_vec.kernels.tables import INDICES, PREFIXED, Leaf, Page, dense_of, is_sparse, report
from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES, view_some_prefixed

_USED_ENTRY_BYTES = 4 + VIEW_BYTES


@kernel
def pick_values(pages: Rows[Page], leaves: Rows[Leaf]) -> int:
    """Keep only the wanted values of pages that have a selection and no indices. Return -1 for a fault."""
    for page in pages:
        if not page.plan.selection or page.plan.decoder == INDICES:
            continue
        leaf = leaves[page.leaf]
        wanted = page.memory.positions
        count = page.counts.picked
        target = choose(leaf.is_transformed | leaf.conversion, page.memory.scratch, dense_of(page, leaf))
        if page.plan.decoder == PREFIXED and is_sparse(page):
            start, end = page.memory.values, page.memory.values_end
            after = view_some_prefixed(
                start, end, wanted, count, page.plan.is_text, page.memory.origin, target
            )
            if report(page, after):
                return -1
        else:
            gather(page.found.decoded, page.found.width, wanted, count, target)
        page.found.decoded = target
    return 0


@helper
def _has_loose_text(page: Page, leaf: Leaf) -> int:
    return 1 if leaf.copies_text and page.memory.buffer and not page.plan.is_dictionary else 0


@kernel
def pick_indices(pages: Rows[Page], leaves: Rows[Leaf]) -> int:
    """Replace the positions of each page's wanted values with their dictionary indices.

    Return the bytes of scratch that `find_loose_text` needs, or -1 for a fault.
    """
    table = size = 0
    for page in pages:
        if page.plan.decoder != INDICES:
            continue
        if is_sparse(page):
            if report(page, read_wanted_indices(page)):
                return -1
        elif page.plan.selection:
            gather(
                page.found.decoded, 4, page.memory.positions, page.counts.picked, page.memory.wanted_indices
            )
        if page.found.table != table and _has_loose_text(page, leaves[page.leaf]):
            table = page.found.table
            size += _USED_ENTRY_BYTES * page.found.table_size
    return size


@helper
def _renumber_indices(page: Page, numbers: int, used: int, count: int) -> int:
    """Make a page's wanted indices refer to `used`, a table of only the entries that are in use.

    `used` has `count` views so far. Return its new count. `numbers` has an int32 for each entry of the page's
    own table, which is its place in `used` plus one, or zero if it is not there yet.
    """
    for address in range(page.memory.wanted_indices, page.memory.wanted_indices + 4 * page.counts.picked, 4):
        entry = load_u32(address)
        if not load_u32(numbers, entry):
            store_register(used, count, load_bytes(page.found.table, entry))
            count += 1
            store_i32(numbers, entry, count)
        store_i32(address, 0, load_u32(numbers, entry) - 1)
    return count


@kernel
def find_loose_text(pages: Rows[Page], leaves: Rows[Leaf], scratch: Output) -> None:
    """Find each page's loose views, and set `text_bytes` to the space that their long values need.

    A dictionary entry counts only once, for the first page that uses it.
    """
    table = numbers = used = count = 0
    free = scratch.start
    for page in pages:
        if not _has_loose_text(page, leaves[page.leaf]):
            continue
        page.found.loose = page.found.decoded
        page.found.loose_count = page.counts.picked
        page.plan.is_private = 0
        if page.plan.decoder == INDICES:
            if page.found.table != table:
                table = page.found.table
                numbers = free
                used = free + 4 * page.found.table_size
                count = 0
                fill_bytes(numbers, 0, used - numbers)
                free += _USED_ENTRY_BYTES * page.found.table_size
            earlier = count
            count = _renumber_indices(page, numbers, used, count)
            page.found.table = used
            page.found.loose = used + VIEW_BYTES * earlier
            page.found.loose_count = count - earlier
        text_bytes = 0
        views = page.found.loose
        for view in range(views, views + VIEW_BYTES * page.found.loose_count, VIEW_BYTES):
            text_bytes += choose(load_u32(view) > MAX_INLINE, load_u32(view), 0)
        page.memory.text_bytes = text_bytes
        page.found.has_long = text_bytes > 0
        if not text_bytes:
            page.found.loose_count = 0


@helper
def _append_value(position: int, end: int, source: int, length: int) -> None:
    """Copy a value from a padded page to `position`, in a text buffer that will be filled up to `end`.

    Lengths are unpredictable, so the usual ones are copied as 64 bytes. Later values overwrite the excess.
    """
    if length <= 64 and position + 64 <= end:
        first, second = load_lanes(source, 0), load_lanes(source, 1)
        store_register(position, 0, first)
        store_register(position, 1, second)
    else:
        copy_bytes(position, source, length)


@kernel
def move_loose_text(pages: Rows[Page]) -> None:
    """Copy the bytes of loose views to their pages' text buffers, and point the views there."""
    for page in pages:
        position = page.memory.body
        buffer = page.memory.buffer
        origin = page.memory.origin
        views = page.found.loose
        end = page.memory.text_end
        for view in range(views, views + VIEW_BYTES * page.found.loose_count, VIEW_BYTES):
            length = load_u32(view)
            if length > MAX_INLINE:
                _append_value(position, end, buffer + load_u32(view, 3), length)
                store_i64(view, 1, origin + (position << 32))
                position += length


@kernel
def look_up_indices(pages: Rows[Page], leaves: Rows[Leaf]) -> None:
    """Write the dictionary entries for the wanted indices of each page that `keeps_indices`."""
    for page in pages:
        if page.plan.decoder == INDICES and page.plan.keeps_indices:
            page.found.decoded = dense_of(page, leaves[page.leaf])
            indices = page.memory.wanted_indices
            count = page.counts.picked
            if page.found.table:
                gather(page.found.table, page.found.width, indices, count, page.found.decoded)
            else:
                copy_bytes(page.found.decoded, indices, 4 * count)
