"""Seeded values of each physical type, and the encodings that each allows."""

import random
import struct

from tests.support.builder import leaf

FIXED_LENGTH = 5
_ENCODINGS = {
    "BOOLEAN": ["RLE"],
    "INT32": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["BYTE_STREAM_SPLIT", "ALP"],
    "DOUBLE": ["BYTE_STREAM_SPLIT", "ALP"],
    "BYTE_ARRAY": ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}
PHYSICAL_TYPES = list(_ENCODINGS)
ENCODED_TYPES = [(type, encoding) for type, others in _ENCODINGS.items() for encoding in ["PLAIN", *others]]


def physical_leaf(type, repetition="required"):
    """A leaf "x" without annotation, for `physical_values`."""
    return leaf("x", type, repetition, type_length=FIXED_LENGTH if type == "FIXED_LEN_BYTE_ARRAY" else None)


def physical_values(type, count, seed=0):
    """Values over the whole range of a physical type; byte strings often share a prefix."""
    rng = random.Random(seed)
    make = {
        "BOOLEAN": lambda: rng.random() < 0.7,
        "INT32": lambda: rng.randrange(-(2**31), 2**31),
        "INT64": lambda: rng.randrange(-(2**63), 2**63),
        "FLOAT": lambda: struct.unpack("f", struct.pack("f", rng.gauss(0, 1e6)))[0],
        "DOUBLE": lambda: rng.gauss(0, 1e6),
        "BYTE_ARRAY": lambda: b"a shared prefix"[: rng.randrange(16)] + rng.randbytes(rng.randrange(8)),
        "FIXED_LEN_BYTE_ARRAY": lambda: rng.choice([b"abc", b"abd", b"xyz"]) + rng.randbytes(2),
    }[type]
    return [make() for _ in range(count)]
