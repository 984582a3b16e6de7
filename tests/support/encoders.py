"""Slow, obvious encoders, written from the format's Encodings.md. Bit streams are strings of 0 and 1."""

import struct
from itertools import accumulate, groupby, pairwise

import numpy as np

_NUMBER_FORMATS = {"INT32": "<i", "INT64": "<q", "FLOAT": "<f", "DOUBLE": "<d"}


def varint(value):
    """ULEB128."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def zigzag(value):
    """0, -1, 1, -2 ... as 0, 1, 2, 3 ..."""
    return 2 * value if value >= 0 else -2 * value - 1


def wrap(value, bits):
    """The two's complement reading of the low `bits` bits."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def length_prefixed(data):
    """The bytes after their four-byte length."""
    return struct.pack("<I", len(data)) + data


def _bits(value, width, order):
    assert 0 <= value < 1 << width
    most_significant_first = format(value, f"0{width}b") if width else ""
    return most_significant_first if order == "big" else most_significant_first[::-1]


def _to_bytes(bits, order):
    octets = [bits[start : start + 8].ljust(8, "0") for start in range(0, len(bits), 8)]
    return bytes(int(octet if order == "big" else octet[::-1], 2) for octet in octets)


def bit_pack(values, width, order="little"):
    """Values of `width` bits, back to back: "little" as in the hybrid, "big" as in BIT_PACKED."""
    return _to_bytes("".join(_bits(value, width, order) for value in values), order)


def rle_run(value, count, width):
    """One repeated run of the hybrid."""
    return varint(count << 1) + value.to_bytes((width + 7) // 8, "little")


def packed_run(values, width, pad=True):
    """One bit-packed run of the hybrid. Without `pad`, its last group of eight is cut short."""
    padding = [0] * (-len(values) % 8) if pad else []
    return varint((len(values) + 7) // 8 << 1 | 1) + bit_pack([*values, *padding], width)


def hybrid(values, width, min_repeat=8, max_groups=63, pad=True):
    """The RLE/bit-packing hybrid, without a length.

    A value that repeats `min_repeat` times gets an RLE run, so 1 gives only those and `math.inf` none.
    A bit-packed run has at most `max_groups` groups of eight.
    """
    values, out, pending, position = list(values), [], [], 0
    while position < len(values):
        end = position
        while end < len(values) and values[end] == values[position]:
            end += 1
        repeats = end - position >= min_repeat
        if pending and (repeats or len(pending) == 8 * max_groups):
            out.append(packed_run(pending, width))
            pending = []
        if repeats:
            out.append(rle_run(values[position], end - position, width))
            position = end
        else:
            pending += values[position : position + 8]
            position += 8
    return b"".join(out) + (packed_run(pending, width, pad) if pending else b"")


def dictionary_indices(indices, width=None, **runs):
    """A dictionary-encoded page's values: one byte of width, then the hybrid."""
    width = max(indices, default=0).bit_length() if width is None else width
    return bytes([width]) + hybrid(indices, width, **runs)


def bounded_int(values, bound, min_repeat=2):
    """parquet-mr's BoundedInt: a length, then for each run a flag bit, the value and, if flagged, a count."""
    bits = ""
    for value, run in groupby(values):
        count, code = len(list(run)), _bits(value, bound.bit_length(), "little")
        if count >= min_repeat:
            bits += "1" + code + "".join(_bits(byte, 8, "little") for byte in varint(count))
        else:
            bits += ("0" + code) * count
    return length_prefixed(_to_bytes(bits, "little"))


def delta_binary_packed(values, bits=64, block_size=128, miniblocks=4, junk_width=0):
    """DELTA_BINARY_PACKED, with differences that wrap at `bits`, and `junk_width` on unused miniblocks."""
    first = values[0] if values else 0
    out = varint(block_size) + varint(miniblocks) + varint(len(values)) + varint(zigzag(first))
    deltas = [wrap(after - before, bits) for before, after in pairwise(values)]
    size = block_size // miniblocks
    for start in range(0, len(deltas), block_size):
        block = deltas[start : start + block_size]
        least = min(block)
        parts = [[delta - least for delta in block[i : i + size]] for i in range(0, len(block), size)]
        widths = [max(part).bit_length() for part in parts]
        out += varint(zigzag(least)) + bytes(widths + [junk_width] * (miniblocks - len(parts)))
        for part, width in zip(parts, widths, strict=True):
            out += bit_pack(part + [0] * (size - len(part)), width)
    return out


def _as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def delta_length_byte_array(values, **shape):
    """DELTA_LENGTH_BYTE_ARRAY: all lengths, then all bytes."""
    values = [_as_bytes(value) for value in values]
    return delta_binary_packed([len(value) for value in values], 32, **shape) + b"".join(values)


def _shared_length(first, second):
    return max(length for length in range(len(second) + 1) if first.startswith(second[:length]))


def delta_byte_array(values, **shape):
    """DELTA_BYTE_ARRAY: the length of the prefix shared with the value before, then the suffixes."""
    values = [_as_bytes(value) for value in values]
    shared = [_shared_length(*pair) for pair in pairwise([b"", *values])]
    suffixes = [value[length:] for value, length in zip(values, shared, strict=True)]
    return delta_binary_packed(shared, 32, **shape) + delta_length_byte_array(suffixes, **shape)


def plain(values, type):
    """PLAIN, for the physical type of that name. INT96 and fixed-length values are given as bytes."""
    if type == "BOOLEAN":
        return bit_pack([int(value) for value in values], 1)
    if type in _NUMBER_FORMATS:
        return b"".join(struct.pack(_NUMBER_FORMATS[type], value) for value in values)
    if type == "BYTE_ARRAY":
        return b"".join(length_prefixed(_as_bytes(value)) for value in values)
    return b"".join(values)


def byte_stream_split(values, type):
    """BYTE_STREAM_SPLIT: the first byte of every value, then the second, and so on."""
    return b"".join(bytes(stream) for stream in zip(*(plain([value], type) for value in values), strict=True))


def alp_value(integer, type, exponent, factor):
    """The float that an integer stands for in ALP: two products, each rounded to the physical type."""
    real = np.float32 if type == "FLOAT" else np.float64
    return float(real(integer) * real(f"1e{factor}") * real(f"1e-{exponent}"))


def alp_vector(integers, type, exponent, factor, exceptions=()):
    """One vector of ALP. `exceptions` holds pairs of a position and the bytes of a float."""
    frame = min(integers)
    width = (max(integers) - frame).bit_length()
    layout = "<BBHiB" if type == "FLOAT" else "<BBHqB"
    return (
        struct.pack(layout, exponent, factor, len(exceptions), frame, width)
        + bit_pack([integer - frame for integer in integers], width)
        + b"".join(struct.pack("<H", position) for position, _ in exceptions)
        + b"".join(original for _, original in exceptions)
    )


def alp_page(vectors, count, log_size):
    """ALP's header and offsets, and then the vectors, which hold `count` values in all."""
    offsets = list(accumulate(map(len, vectors), initial=4 * len(vectors)))[:-1]
    return struct.pack(f"<BBBi{len(offsets)}I", 0, 0, log_size, count, *offsets) + b"".join(vectors)


def alp(values, type, exponent=3, factor=1, log_size=6):
    """ALP, with the same powers of ten in every vector. Values that they do not give are exceptions."""
    vectors = []
    for start in range(0, len(values), 1 << log_size):
        integers, exceptions = [], []
        for position, value in enumerate(values[start : start + (1 << log_size)]):
            scaled = value * 10 ** (exponent - factor)
            integers.append(round(scaled) if abs(scaled) < 2**30 else 0)
            if plain([alp_value(integers[-1], type, exponent, factor)], type) != plain([value], type):
                exceptions.append((position, plain([value], type)))
        vectors.append(alp_vector(integers, type, exponent, factor, exceptions))
    return alp_page(vectors, len(values), log_size)


def int96(nanoseconds):
    """An instant since 1970 as INT96: the nanoseconds of the day, then the Julian day."""
    days, rest = divmod(nanoseconds, 86_400 * 10**9)
    return struct.pack("<qi", rest, days + 2_440_588)


def encode_values(values, type, encoding):
    """A page's values in the encoding of that name. For a dictionary encoding they are the indices."""
    match encoding:
        case "PLAIN":
            return plain(values, type)
        case "PLAIN_DICTIONARY" | "RLE_DICTIONARY":
            return dictionary_indices(values)
        case "RLE":
            return length_prefixed(hybrid([int(value) for value in values], 1))
        case "DELTA_BINARY_PACKED":
            return delta_binary_packed(values, 32 if type == "INT32" else 64)
        case "DELTA_LENGTH_BYTE_ARRAY":
            return delta_length_byte_array(values)
        case "DELTA_BYTE_ARRAY":
            return delta_byte_array(values)
        case "BYTE_STREAM_SPLIT":
            return byte_stream_split(values, type)
        case "ALP":
            return alp(values, type)
    raise ValueError(f"no encoder for {encoding}")
