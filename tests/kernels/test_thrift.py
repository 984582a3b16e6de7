"""The Thrift scanner finds what the `thrift` package does, whatever else the bytes hold."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.fuzz.thrift_cases import check_footer, check_header, sound_structs
from tests.support.builder import column_file, leaf
from tests.support.encoders import varint, zigzag
from tests.support.pages import Page

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
BOTH_ACCEPT, BOTH_REFUSE = (True, True), (False, False)


# A value is a pair of its wire type and its bytes.
def integers(type, low=None, high=None):
    bound = 1 << {I16: 15, I32: 31, I64: 63}[type]
    numbers = st.integers(-bound, bound - 1) if low is None else st.integers(low, high)
    return numbers.map(lambda number: (type, varint(zigzag(number))))


def sequence(kind, type, items):
    size = varint(len(items)) if len(items) >= 15 else b""
    return kind, bytes([min(len(items), 15) << 4 | type]) + size + b"".join(map(element, items))


def mapping(pairs):
    types = bytes([pairs[0][0][0] << 4 | pairs[0][1][0]]) if pairs else b""
    return MAP, varint(len(pairs)) + types + b"".join(element(key) + element(value) for key, value in pairs)


def element(value):
    """Outside a struct, a boolean takes a byte."""
    return bytes([value[0]]) if value[0] in (TRUE, FALSE) else value[1]


def struct(fields, long_ids=False):
    out, previous = b"", 0
    for id, (type, body) in fields:
        is_short = 0 < id - previous < 16 and not long_ids
        out += (bytes([id - previous << 4 | type]) if is_short else bytes([type]) + varint(zigzag(id))) + body
        previous = id
    return STRUCT, out + b"\x00"


BOOLEANS = st.sampled_from([(TRUE, b""), (FALSE, b"")])
BINARIES = st.binary(max_size=20).map(lambda data: (BINARY, varint(len(data)) + data))
SCALARS = st.one_of(
    BOOLEANS,
    BINARIES,
    *map(integers, [I16, I32, I64]),
    st.tuples(st.just(BYTE), st.binary(min_size=1, max_size=1)),
    st.tuples(st.just(DOUBLE), st.binary(min_size=8, max_size=8)),
)


def containers(inner):
    sizes, kinds = st.sampled_from([1, 0, 2, 14, 15, 16]), st.sampled_from([LIST, SET])
    return st.one_of(
        st.builds(lambda kind, item, size: sequence(kind, item[0], [item] * size), kinds, inner, sizes),
        st.builds(lambda key, value, size: mapping([(key, value)] * size), inner, inner, sizes),
        st.dictionaries(st.integers(1, 40), inner, max_size=3).map(lambda fields: struct(fields.items())),
    )


ANY_VALUE = st.recursive(SCALARS, containers, max_leaves=3)
UNKNOWN_IDS = st.integers(17, 70) | st.sampled_from([0, -1, -31, 257, 32_767, -32_768])


@st.composite
def structs(draw, declared):
    """The declared fields, among unknown ones. A few are absent, of another type, or out of order."""
    fields = {id: draw(values) for id, values in declared.items()}
    if fields and draw(st.integers(0, 3)) == 3:
        id, other = draw(st.sampled_from(list(fields))), draw(ANY_VALUE)
        if fields.pop(id)[0] != other[0] and draw(st.booleans()):
            fields[id] = other
    fields = sorted((fields | draw(st.dictionaries(UNKNOWN_IDS, ANY_VALUE, max_size=2))).items())
    return struct(draw(st.just(fields) | st.permutations(fields)), long_ids=draw(st.booleans()))


def lists(type, items, most):
    return st.lists(items, min_size=1, max_size=most).map(lambda items: sequence(LIST, type, items))


INT, LONG, FEW = integers(I32), integers(I64), integers(I64, 0, 2)  # counts so small often add up
STATISTICS = structs({1: BINARIES, 2: BINARIES, 3: FEW, 5: BINARIES, 6: BINARIES, 7: BOOLEANS, 9: LONG})
META = structs(
    {1: INT, 4: INT, 5: LONG, 6: LONG, 7: LONG, 9: LONG, 11: LONG, 12: STATISTICS, 14: LONG}
    | {16: structs({3: lists(I64, FEW, 2)})}
)
PATHS = st.sampled_from([(BINARY, b"\x00"), (BINARY, b"\x01a")])
CHUNKS = structs({1: PATHS, 3: META, 4: LONG, 5: INT, 6: LONG, 8: structs({})})
ROW_GROUPS = structs({1: lists(STRUCT, CHUNKS, 2), 2: LONG, 3: FEW})
FOOTERS = structs({1: INT, 3: LONG, 4: lists(STRUCT, ROW_GROUPS, 2)})
KINDS = {
    5: structs({1: INT, 2: INT, 3: INT, 4: INT, 5: STATISTICS}),
    7: structs({1: INT, 2: INT, 3: BOOLEANS}),
    8: structs({1: INT, 2: INT, 3: INT, 4: INT, 5: INT, 6: INT, 7: BOOLEANS}),
}
HEADERS = st.one_of([structs({1: INT, 2: INT, 3: INT, 4: INT, id: kind}) for id, kind in KINDS.items()])
each_struct = pytest.mark.parametrize(
    ("check", "values"), [(check_footer, FOOTERS), (check_header, HEADERS)], ids=["footer", "page header"]
)


@pytest.mark.parametrize("check", [check_footer, check_header])
def test_what_writers_write_is_scanned_as_the_package_decodes_it(check):
    assert {check(data) for data in sound_structs()[check]} == {BOTH_ACCEPT}


@each_struct
@given(data=st.data(), after=st.binary(max_size=3))
def test_known_fields_are_found_among_any_others(check, values, data, after):
    assert check(data.draw(values)[1] + after) == BOTH_ACCEPT


@each_struct
@given(data=st.data())
def test_a_struct_that_is_cut_short_at_any_byte_is_refused(check, values, data):
    _, whole = data.draw(values)
    assert {check(whole[:size]) for size in range(len(whole))} == {BOTH_REFUSE}


@given(value=ANY_VALUE, id=st.integers(1, 8))
def test_a_known_field_of_another_type_is_skipped(value, id):
    fields = {1: (I32, b"\x02"), 3: (I32, b"\x04")} | {id: value}
    assert check_header(struct(sorted(fields.items()))[1]) == BOTH_ACCEPT


WRAPPERS = {
    "structs": lambda value: struct([(1, value)]),
    "lists": lambda value: sequence(LIST, value[0], [value]),
    "sets": lambda value: sequence(SET, value[0], [value]),
    "maps": lambda value: mapping([((BYTE, b"k"), value)]),
}


def nested(wrapper, depth):
    value = I32, b"\x02"
    for _ in range(depth):
        value = WRAPPERS[wrapper](value)
    return struct([(20, value), (3, (I32, b"\x04"))])[1]


@pytest.mark.parametrize("check", [check_footer, check_header])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_values_may_nest_deeply_but_not_without_end(check, wrapper):
    assert check(nested(wrapper, 60)) == BOTH_ACCEPT
    assert [check(nested(wrapper, depth))[0] for depth in (64, 65, 1000)] == [True, False, False]


@pytest.mark.parametrize("check", [check_footer, check_header])
@pytest.mark.parametrize("size", [1000, 2**31 - 1, 2**31, 2**62, 2**63, 2**64 - 1])
@pytest.mark.parametrize(("type", "head"), [(BINARY, b""), (LIST, b"\xf1"), (SET, b"\xfc"), (MAP, b"")])
def test_a_size_past_the_end_is_refused(check, type, head, size):
    scanner_accepts, _ = check(struct([(20, (type, head + varint(size) + b"\x11" + bytes(50)))])[1])
    assert not scanner_accepts


@pytest.mark.parametrize("type", [14, 15])
def test_a_type_that_thrift_lacks_is_refused(type):
    assert check_header(struct([(20, (type, bytes(20)))])[1]) == BOTH_REFUSE
    assert check_header(struct([(20, sequence(LIST, type, [(type, bytes(20))]))])[1]) == BOTH_REFUSE


def with_footer_field(data, id, value):
    """The file, with one more field at the end of its footer."""
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = data[start:-9] + struct([(id, value)], long_ids=True)[1]
    return data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"


@given(id=UNKNOWN_IDS, value=ANY_VALUE)
def test_a_file_with_a_newer_field_in_its_footer_reads_as_written(id, value):
    data = with_footer_field(column_file(leaf(), [Page([1, 2])], [Page([3])]), id, value)
    assert pv.read_table(data).to_pydict() == pv.ParquetFile(data).read().to_pydict() == {"x": [1, 2, 3]}


def test_a_second_list_of_row_groups_is_refused():
    data = with_footer_field(column_file(leaf(), [Page([1, 2])]), 4, sequence(LIST, STRUCT, []))
    with pytest.raises(pv.CorruptFileError):
        pv.read_table(data)
