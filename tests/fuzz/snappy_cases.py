"""Sound and damaged Snappy streams, in mixed batches and under guard. cramjam gives the verdicts."""

import random
from functools import cache

import cramjam
import numpy as np
import pyarrow as pa

from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.snappy.decoder import decompress
from parquet_vec.kernels.text.views import address_of
from tests.fuzz.guards import guarded_array
from tests.fuzz.mutations import damaged_bytes
from tests.support.encoders import varint

COMPRESSORS = {
    "cramjam": lambda data: bytes(cramjam.snappy.compress_raw(data)),
    "pyarrow": lambda data: pa.compress(data, "snappy", asbytes=True),
}


def _text(rng, size):
    words = [rng.randbytes(rng.choice([1, 2, 3, 5, 8, 13])) for _ in range(300)] + [b" " * 40, b"-=" * 50]
    return b"".join(rng.choices(words, k=size))


def _ids(rng, size):
    return np.cumsum(rng.choices(range(rng.choice([2, 1 << 20])), k=size // 8 + 1)).tobytes()


def _patterns(rng, size):
    return b"".join(rng.randbytes(rng.randint(1, 20)) * rng.randint(50, 99) for _ in range(size // 50 + 1))


def _ids_and_noise(rng, size):
    parts = range(size // 3000 + 1)
    return b"".join(_ids(rng, 3000) + rng.randbytes(rng.choice([61, 300, 2000])) for _ in parts)


CONTENTS = {
    "text": _text,
    "ids": _ids,
    "patterns": _patterns,
    "ids and noise": _ids_and_noise,
    "noise": lambda rng, size: rng.randbytes(size),
    "zeros": lambda rng, size: bytes(size),
}


def literal(data, trailer=0):
    """A literal whose length is in its tag, or else in the `trailer` bytes after it."""
    if trailer == 0:
        return bytes([len(data) - 1 << 2]) + data
    return bytes([59 + trailer << 2]) + (len(data) - 1).to_bytes(trailer, "little") + data


def copy(offset, length, trailer):
    """A copy with 1, 2 or 4 bytes after its tag."""
    if trailer == 1:
        return bytes([offset >> 8 << 5 | length - 4 << 2 | 1, offset & 255])
    return bytes([length - 1 << 2 | (2 if trailer == 2 else 3)]) + offset.to_bytes(trailer, "little")


def crafted(rng, size, block=None):
    """A stream with elements of every form. With `block`, one ends at each multiple of that much output."""
    elements, made = [], 0
    while made < size:
        room = min(size - made, block - made % block if block else size)
        length = min(rng.randint(1, rng.choice([4, 11, 11, 34, 64])), room)
        if made == 0 or rng.random() < 0.3:
            length = min(rng.randint(58, 300), room) if rng.random() < 0.05 else length
            fewest = (length > 60) + (length > 256)
            trailer = rng.randint(fewest, 4) if rng.random() < 0.1 else fewest
            elements.append(literal(rng.randbytes(length), trailer))
        else:
            offset = min(rng.randint(1, rng.choice([18, 70, 2100, 2 * made])), made)
            fewest = 1 if 4 <= length <= 11 and offset < 2048 else 2 if offset < 1 << 16 else 4
            elements.append(copy(offset, length, max(fewest, rng.choice([1, 1, 1, 2, 2, 4]))))
        made += length
    return varint(size) + b"".join(elements)


def expected(stream, size):
    """The `size` bytes that cramjam finds in a stream; None if it is damaged."""
    target = bytearray(size)
    try:
        return bytes(target) if cramjam.snappy.decompress_raw_into(stream, target) == size else None
    except cramjam.DecompressionError:
        return None


def decode(pages, at_end, fill):
    """The kernel's verdict on pairs of a stream and a size, and the bytes of their targets."""
    jobs, sources, targets = [], [], []
    for stream, size in pages:
        sources.append(source := guarded_array(len(stream) + PADDING, fill, at_end))
        source[: len(stream)] = np.frombuffer(stream, np.uint8)
        # One end lies against a guard page, and a spare byte at the other shows a stray write.
        targets.append(target := guarded_array(size + 1, fill, at_end))
        start = address_of(target) + at_end
        jobs.append([address_of(source), address_of(source) + len(stream), start, start + size])
    verdict = decompress(np.array(jobs, np.int64))
    assert all(target[0 if at_end else -1] == fill for target in targets)
    return verdict, [(target[1:] if at_end else target[:-1]).tobytes() for target in targets]


def check(pages, at_end, fill):
    """Assert that the kernel agrees with cramjam on a batch, and return its verdict."""
    wanted, (verdict, found) = [expected(*page) for page in pages], decode(pages, at_end, fill)
    if None in wanted:
        assert verdict >= 0, "a damaged stream passed"
        assert wanted[verdict] is None, "a sound stream was blamed"
    else:
        assert verdict == -1, "a sound stream was blamed"
        assert found == wanted
    return verdict


@cache
def _sound_pages(sizes):
    rng = random.Random(0)
    contents = [(make(rng, size)[:size], size) for size in sizes for make in CONTENTS.values()]
    pages = [(compress(data), size) for data, size in contents for compress in COMPRESSORS.values()]
    return pages + [(crafted(rng, size, block), size) for size in sizes for block in (None, 100, 1 << 16)]


def damaged(page, rng):
    """A stream and its size, after a change to either."""
    stream, size = page
    way, at = rng.random(), rng.randint(0, len(stream))
    if way < 0.6:
        return damaged_bytes(stream, rng), size
    if way < 0.7:
        return stream[:-40] + damaged_bytes(stream[-40:], rng), size
    if way < 0.8:
        return stream[: rng.choice([at, len(stream) - 1])], size
    if way < 0.9:
        return stream[:at] + rng.randbytes(rng.randrange(4)) + stream[at + rng.randrange(4) :], size
    other = max(size + rng.choice([-1, 1, rng.randint(-70, 70), rng.randint(-size, size)]), 0)
    return varint(rng.choice([size, other, other])) + stream[len(varint(size)) :], other


def snappy_case(rng):
    """A function that decodes a batch in which a stream or two are damaged."""
    small = _sound_pages((0, 1, 15, 31, 33, 64, 100, 200, 700, 5000))
    pages = rng.choices(small, k=rng.choice([1, 2, 3, 4, 5, 9]))
    if rng.random() < 0.1:
        pages[0] = rng.choice(_sound_pages((3 << 16, 300_000)))
    for index in [0] + [rng.randrange(len(pages))] * (rng.random() < 0.2):
        pages[index] = damaged(pages[index], rng)
    rng.shuffle(pages)
    placings = iter([(True, rng.choice([0xFF, 0xA5])), (False, rng.choice([0x00, 0x5A]))])
    return lambda _: check(pages, *next(placings))
