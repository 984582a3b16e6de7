"""The memory of a task. Python reserves it before the run, and is asked for more only if that runs out."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import PADDING, buffer_at, copy_bytes, load_u32
from parquet_vec.kernels.tables import Leaf, Page, reserve_at
from parquet_vec.kernels.tasks.state import (
    MORE_FOR_DICTIONARIES,
    MORE_SCRATCH,
    MORE_TEXT,
    Worker,
    ask,
    leaves_of,
    pages_of,
    run_at,
)
from parquet_vec.kernels.tasks.turns import lock, unlock
from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES, origin_of

_ALIGNMENT = 64


@helper
def take_scratch(worker: Worker, size: int) -> int:
    """Return the address of `size` unset bytes and their padding, which last until the task ends."""
    if size + PADDING > worker.scratch_end - worker.scratch_free:
        separate = ask(worker, MORE_SCRATCH, size, 0)
        if separate:
            return separate
    start = worker.scratch_free
    worker.scratch_free = start + (size + PADDING + _ALIGNMENT - 1 & -_ALIGNMENT)
    return start


@helper
def scratch_buffer(worker: Worker, size: int) -> Output:
    """Return `size` bytes from `take_scratch` as a buffer."""
    return buffer_at(take_scratch(worker, size), size)


@helper
def _has_space(reserve: int, size: int) -> int:
    return 1 if reserve and size <= reserve_at(reserve).end - reserve_at(reserve).free else 0


@kernel
def place_text(worker: Worker) -> None:
    """Give a new body to each page that has asked for `text_bytes`.

    It is in the latest text buffer of the page's leaf, or in scratch if the page is private.
    """
    run = run_at(worker.run)
    for page in pages_of(worker):
        if page.memory.text_bytes and page.plan.is_private:
            page.memory.body = page.memory.buffer = take_scratch(worker, page.memory.text_bytes)
            page.memory.origin = origin_of(page.memory.body, 0)
            page.memory.text_bytes = 0
    lock(run)
    for page in pages_of(worker):
        if not page.memory.text_bytes:
            continue
        leaf = leaves_of(worker)[page.leaf]
        while not _has_space(leaf.text_reserve, page.memory.text_bytes):
            unlock(run)
            address = ask(worker, MORE_TEXT, page.leaf, page.memory.text_bytes)
            lock(run)
            leaf.text_reserve = address
        reserve = reserve_at(leaf.text_reserve)
        page.memory.body = reserve.free
        page.memory.origin = origin_of(reserve.start, reserve.index)
        page.memory.text_reserve = reserve.at
        page.memory.text_end = reserve.free = reserve.free + page.memory.text_bytes
        page.memory.text_bytes = 0
    unlock(run)


@kernel
def give_back_text(worker: Worker) -> None:
    """Return to their text buffers the bodies that no view points into, and mark the other buffers as used.

    A body can be given back only if no bytes after it are still taken.
    """
    pages = pages_of(worker)
    lock(run_at(worker.run))
    for row in range(pages.size - 1, -1, -1):
        page = pages[row]
        if not page.memory.text_reserve:
            continue
        reserve = reserve_at(page.memory.text_reserve)
        if page.found.has_long:
            reserve.is_used = 1
        elif reserve.free == page.memory.text_end:
            reserve.free = page.memory.body
        page.memory.text_reserve = 0
    unlock(run_at(worker.run))


@helper
def _private_text_size(page: Page, leaf: Leaf) -> int:
    """Return how many bytes of a private dictionary page must be kept for its views: all of them, or none."""
    if leaf.has_views and page.memory.buffer:
        for view in range(page.found.decoded, page.found.decoded + VIEW_BYTES * page.plan.count, VIEW_BYTES):
            if load_u32(view) > MAX_INLINE:
                return page.memory.values_end - page.memory.buffer
    return 0


@kernel
def keep_dictionaries(worker: Worker) -> None:
    """Move the dictionaries that later tasks need, which are those of cut chunks, out of scratch."""
    run = run_at(worker.run)
    for page in pages_of(worker):
        if not (page.plan.is_shared and page.found.decoded):
            continue
        leaf = leaves_of(worker)[page.leaf]
        size = page.plan.count * leaf.width
        text_size = _private_text_size(page, leaf)
        needed = size + text_size + _ALIGNMENT & -_ALIGNMENT
        lock(run)
        if not _has_space(run.dictionaries, needed):
            unlock(run)
            address = ask(worker, MORE_FOR_DICTIONARIES, needed, 0)
            lock(run)
            run.dictionaries = address
        start = reserve_at(run.dictionaries).free
        reserve_at(run.dictionaries).free += needed
        unlock(run)

        copy_bytes(start, page.found.decoded, size)
        copy_bytes(start + size, page.memory.buffer, text_size)
        page.found.decoded = leaf.kept_dictionary = start
        leaf.kept_size = size + text_size
        if page.memory.buffer:
            page.memory.buffer = start + size
