"""Zstandard frames that declare a larger window than the library accepts, as a streaming writer's can.

frame := <magic, 4 bytes> <flags> [<window>] [<dictionary id>] [<content size>] block+ [<checksum, 4 bytes>]
block := <size << 3 | type << 1 | is last, 3 bytes> <contents>
"""

from __future__ import annotations

from parquet_vec.errors import UnsupportedFeatureError

_MAGIC, _SKIPPABLE_MAGIC = 0xFD2FB528, 0x184D2A50
_HAS_CHECKSUM, _HAS_NO_WINDOW = 0x04, 0x20
_RUN_BLOCK = 1
_SMALLEST_LOG, _FULL_BLOCK_LOG, _LARGEST_LOG = 10, 17, 27


def with_small_windows(stored: memoryview, size: int) -> bytearray | None:
    """Return the frames with windows just large enough for `size` bytes, or None if none is too large.

    No match can reach back past the start of its page, so they decompress to the same bytes.
    """
    frames = bytearray(stored)
    position = 0
    has_changed = False
    log = max(size.bit_length(), _FULL_BLOCK_LOG)
    while position + 8 <= len(frames):
        magic = _number(frames, position, 4)
        flags = frames[position + 4]
        if magic & ~15 == _SKIPPABLE_MAGIC:
            position += 8 + _number(frames, position + 4, 4)
            continue
        if magic != _MAGIC:
            break
        has_window = not flags & _HAS_NO_WINDOW
        if has_window and frames[position + 5] > _LARGEST_LOG - _SMALLEST_LOG << 3:
            if log > _LARGEST_LOG:
                raise UnsupportedFeatureError("the page and its Zstandard window are both over 128 MiB")
            frames[position + 5] = log - _SMALLEST_LOG << 3
            has_changed = True
        position += 5 + has_window + (0, 1, 2, 4)[flags & 3] + (not has_window, 2, 4, 8)[flags >> 6]
        position = _after_blocks(frames, position) + (4 if flags & _HAS_CHECKSUM else 0)
    return frames if has_changed else None


def _after_blocks(frames: bytearray, position: int) -> int:
    header = 0
    while position < len(frames) and not header & 1:
        header = _number(frames, position, 3)
        position += 3 + (1 if header >> 1 & 3 == _RUN_BLOCK else header >> 3)
    return position


def _number(frames: bytearray, position: int, size: int) -> int:
    return int.from_bytes(frames[position : position + size], "little")
