"""Vectors and tables as arguments of a user's `@njit` function."""

import datetime as dt
import gc
import io
import pickle
import sys
import uuid
import weakref
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numba import TypingError, njit, objmode, prange, types
from numba.extending import register_jitable
from numba.typed import List

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support.processes import run_python

TEXTS = ["Oslo", None, "", "twelve bytes", "thirteen byte", "Oslo Gardermoen Airport", "Os", "Tromsø"] * 5


def written(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def table_of(**columns):
    return pv.read_table(written(columns))


def vector_of(values, type=None):
    return table_of(x=pa.array(values, type))["x"]


@njit(nogil=True)
def item(column, row):
    return column[row]


@njit(nogil=True)
def is_null(column, row):
    return column.is_null(row)


def items(column):
    return [None if is_null(column, row) else item(column, row) for row in range(len(column))]


def texts(column):
    return [None if row is None else row.tobytes().decode() for row in items(column)]


@pytest.mark.parametrize(
    ("type", "values", "expected"),
    [
        (pa.bool_(), [True, False], [True, False]),
        (pa.int8(), [-128, 127], [-128, 127]),
        (pa.uint32(), [0, 2**32 - 1], [0, 2**32 - 1]),
        (pa.uint64(), [0, 2**64 - 1], [0, 2**64 - 1]),
        (pa.float32(), [1.5, -np.inf], [1.5, -np.inf]),
        (pa.date32(), [dt.date(1970, 1, 3), dt.date(1969, 12, 31)], [2, -1]),
        (pa.timestamp("ms"), [dt.datetime(1970, 1, 1, 0, 0, 2)], [2000]),
        (pa.decimal128(12, 2), [Decimal("-1.25")], [-125]),
    ],
    ids=str,
)
def test_a_number_is_the_entry_of_values(type, values, expected):
    assert items(vector_of([*values, None], type)) == [*expected, None]


def test_values_is_the_vectors_own_memory_and_read_only():
    column = vector_of([1.5, None, 2.5])
    values = njit(lambda column: column.values)(column)
    assert values.tolist() == [1.5, 0, 2.5]
    assert np.shares_memory(values, column.values)
    assert not values.flags.writeable


def test_a_negative_row_counts_from_the_end():
    assert item(vector_of([1, 2, 3]), -1) == 3
    assert is_null(vector_of([1, None, 3]), -2)


@pytest.mark.parametrize(("row", "expected"), [(np.int8(-1), 299), (np.uint8(255), 255), (np.uint64(7), 7)])
def test_a_row_may_be_any_type_of_integer(row, expected):
    column = vector_of(range(300))
    assert item(column, row) == expected
    assert not is_null(column, row)


def test_a_row_may_be_a_variable_that_starts_as_none():
    @njit
    def rises(column):
        count, previous = 0, None
        for row in range(len(column)):
            if previous is not None and not column.is_null(previous):
                count += column[row] > column[previous]
            previous = row
        return count

    assert rises(vector_of([1, 2, None, 5, 4, 6])) == 2


def test_text_is_its_bytes_in_place_and_read_only():
    column = vector_of(TEXTS)
    assert texts(column) == TEXTS
    assert np.shares_memory(item(column, 3), column.values)
    assert any(np.shares_memory(item(column, 4), buffer) for buffer in column.buffers)
    assert not item(column, 4).flags.writeable


def test_a_row_of_text_cannot_be_written():
    @njit
    def overwrite(column):
        column[0][0] = 0

    with pytest.raises(TypingError, match="readonly"):
        overwrite(vector_of(TEXTS))


@njit
def compare(column, row, text):
    return column.length(row), column.equals(row, text), column.startswith(row, text)


IDS = [uuid.UUID(int=7).bytes, None, bytes(16)]


@pytest.mark.parametrize(
    ("values", "type"),
    [([text and text.encode() for text in TEXTS], pa.binary()), (IDS, pa.binary(16))],
    ids=["views", "fixed"],
)
def test_text_methods_agree_with_python_and_a_null_matches_nothing(values, type):
    column = vector_of(values, type)
    values = pa.array(values, type).to_pylist()
    assert [row if row is None else row.tobytes() for row in items(column)] == values
    for text in {b"\0", b"thirteen bytf", *values} - {None}:
        expected = [
            (0, False, False) if value is None else (len(value), value == text, value.startswith(text))
            for value in values
        ]
        assert [compare(column, row, text) for row in range(len(values))] == expected


def test_a_row_is_compared_with_a_literal_or_with_another_row():
    @njit
    def matches(column):
        return column.equals(0, b"Oslo"), column.equals(0, column[6]), column.startswith(5, column[0])

    assert matches(vector_of(TEXTS)) == (True, False, True)


def test_a_dictionary_gives_minus_one_for_a_null():
    @njit
    def labels(column):
        return column.dictionary

    column = pv.read_table(written({"x": TEXTS}), read_dictionary=["x"])["x"]
    for part in column, column[3:20], pickle.loads(pickle.dumps(column[:2])):
        codes = [item(part, row) for row in range(len(part))]
        names = texts(labels(part))
        assert [None if code == -1 else names[code] for code in codes] == part.to_pylist()


def test_nested_columns_are_walked_to_any_depth():
    @njit
    def total(table):
        orders = table["orders"]
        prices = orders.items["prices"]
        sums = np.zeros(len(table))
        for row in range(len(table)):
            for order in range(orders.start(row), orders.stop(row)):
                for entry in range(prices.start(order), prices.stop(order)):
                    if prices.items["key"].equals(entry, b"NOK"):
                        sums[row] += prices.items["value"][entry]
            if orders.is_null(row):
                sums[row] = -1
        return sums

    type = pa.list_(pa.struct({"id": pa.int32(), "prices": pa.map_(pa.string(), pa.float64())}))
    rows = [
        [{"prices": {"NOK": 1, "EUR": 2}}, None, {"prices": {"NOK": 4}}],
        None,
        [],
        [{"prices": None}, {"prices": {"EUR": 8, "NOK": 16}}],
    ]
    table = table_of(orders=pa.array(rows, type))
    assert total(table).tolist() == [5, -1, 0, 16]
    assert total(table[1:]).tolist() == [-1, 0, 16]


def test_every_column_of_a_wide_table_is_reached():
    @njit
    def some(table):
        return table["c0"][0], table["c39"][0], table["c40"][0], table["c499"].items[0]

    table = table_of(**{f"c{n}": [n] for n in range(499)}, c499=[[499]])
    assert some(table) == (0, 39, 40, 499)


def test_nulls_slices_buffers_and_refills_share_one_compilation():
    @njit
    def total_length(column):
        total = 0
        for row in range(len(column)):
            total += len(column[row])
        return total

    file = written({"x": TEXTS}, row_group_size=7, use_dictionary=False)
    whole = pv.read_table(file)["x"]
    for column in whole, whole[3:17], whole[:0], whole.take([5, 0]), vector_of(["a"]):
        assert total_length(column) == len("".join(filter(None, column)).encode())
    totals = []
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(file)
        descriptor = reader.schema.column("x")
        vector = vz.allocate_vector(descriptor, 16)
        while reader.read_vector(descriptor, vector):
            totals.append(total_length(vector))
    assert sum(totals) == total_length(whole)
    assert len(total_length.signatures) == 1


def test_the_name_and_nullability_of_a_lists_item_need_no_compilation():
    first = njit(lambda column: column.items[column.start(0)])
    strict = pa.list_(pa.field("number", pa.int64(), nullable=False))
    file = written({"x": pa.array([[2]], strict)}, use_compliant_nested_type=False)
    assert (first(vector_of([[1]])), first(pv.read_table(file)["x"])) == (1, 2)
    assert len(first.signatures) == 1


def test_a_parallel_loop_reads_a_table():
    @njit(parallel=True)
    def weigh(table):
        total = 0
        for row in prange(len(table)):
            if table["text"].startswith(row, b"Os"):
                total += table["number"][row] * table["text"][row][-1]
        return total

    expected = sum(n * text.encode()[-1] for n, text in enumerate(TEXTS) if text and text.startswith("Os"))
    assert weigh(table_of(text=TEXTS, number=range(len(TEXTS)))) == expected


def test_boundscheck_checks_every_member():
    @njit(boundscheck=True)
    def touch(table, member, row):
        if member == 0:
            return table["number"][row]
        if member == 1:
            return len(table["text"][row])
        if member == 2:
            return table["text"].equals(row, b"")
        if member == 3:
            return table["list"].stop(row)
        return table.is_null(row)

    table = table_of(number=[1, 2], text=["a", "b"], list=[[1], [2]])
    for member in range(5):
        for row in -2, 1:
            touch(table, member, row)
        for row in -3, 2:
            with pytest.raises(IndexError):
                touch(table, member, row)


@njit
def first_row(column):
    return column[0]


def through_a_list(column):
    rows = List.empty_list(types.Array(types.uint8, 1, "C", readonly=True))
    njit(lambda column, rows: rows.append(column[0]))(column, rows)
    return rows[0]


def through_a_generator(column):
    @njit
    def rows(column):
        yield column[0]

    return list(rows(column))[0]  # noqa: RUF015 (Numba releases the argument only at the generator's end)


def through_python(column):
    kept = {}

    def keep(row):
        kept["row"] = row

    @njit
    def hand_over(column):
        row = column[0]
        with objmode():
            keep(row)

    hand_over(column)
    return kept.pop("row")


def through_a_jitable_helper(column):
    kept = {}

    def keep(row):
        kept["row"] = row

    @register_jitable
    def hand_over(row):
        with objmode():
            keep(row)

    njit(lambda column: hand_over(column[0]))(column)
    return kept.pop("row")


WAYS_OUT = {
    "returned": first_row,
    "as a view in a tuple": lambda column: njit(lambda column: (1, column[0][:].view(np.int8)))(column)[1],
    "from a helper": njit(lambda column: first_row(column)),
    "in a list": through_a_list,
    "yielded": through_a_generator,
    "handed to Python": through_python,
    "handed to Python by a jitable helper": through_a_jitable_helper,
    "as an array that Numba takes for a new one": njit(lambda column: np.ascontiguousarray(column[0])),
}


@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_a_row_keeps_its_buffer_alive_through_a_refill_and_no_longer(way_out):
    column = pv.BinaryColumnVector.from_values([b"longer than twelve bytes"])
    buffer = weakref.ref(column.buffers[0])
    row = WAYS_OUT[way_out](column)
    column.fill(b"")
    del column
    gc.collect()
    assert buffer() is not None
    assert row.tobytes() == b"longer than twelve bytes"
    del row
    gc.collect()
    assert buffer() is None


@njit
def last_byte_after_o(text):
    return text[-1] if len(text) > 1 and text[0] == ord("O") else 0


def sum_by_indexing_twice(column):
    total = 0
    for row in range(len(column)):
        if column.length(row) > 1 and column[row][0] == ord("O"):
            total += column[row][-1]
    return total


def sum_by_a_helper(column):
    total = 0
    for row in range(len(column)):
        total += last_byte_after_o(column[row])
    return total


@pytest.mark.parametrize("loop", [sum_by_indexing_twice, sum_by_a_helper])
def test_the_loops_that_the_manual_advises_count_no_reference_for_a_row(loop):
    compiled = njit(loop)
    assert compiled(vector_of(["Oslo", "Lima", "O", None])) == ord("o")
    function = compiled.inspect_llvm(compiled.signatures[0]).partition("\ndefine ")[2].partition("\n}")[0]
    assert "ret i32" in function
    assert function.count("@NRT_incref") <= 1  # for the argument, outside the loop


def test_a_returned_vector_is_the_python_object_and_no_reference_leaks():
    @njit
    def parts(table):
        return table, table["x"].items, table["x"].items[0]

    table = table_of(x=[["a"]])
    watched = [table, table["x"], table["x"].items, table["x"].items.values]
    parts(table)
    gc.collect()
    before = list(map(sys.getrefcount, watched))
    assert parts(table)[0] is table
    assert parts(table)[1] is table["x"].items
    assert list(map(sys.getrefcount, watched)) == before


GLOBAL = pv.IntColumnVector([1])
MISTAKES = [
    (lambda table: GLOBAL[0], TypeError, "pass it as an argument"),
    (lambda table: table["wide"][0], TypeError, r"no type for the values of a decimal\(60, 2\) column"),
    (lambda table: table["half"].values, TypeError, "no type for the values of a float16 column"),
    (lambda table: table["Text"], KeyError, 'no column "Text"; did you mean "text"'),
    (lambda table: table[0], TypeError, "takes a literal name"),
    (lambda table: table[str(len(table))], TypingError, "takes a literal name"),
    (lambda table: table["list"][0], TypeError, r"column.start\(i\)"),
    (lambda table: table["text"][:1], TypeError, "must be one integer"),
    (
        lambda table: len([row for row in table["text"] if len(row)]),
        TypeError,
        "loop over the rows by position",
    ),
    (lambda table: table["text"].values, TypeError, "only numbers"),
    (lambda table: table["text"].equals(0, "Oslo"), TypeError, 'takes bytes, such as b"Oslo"'),
]


@pytest.mark.parametrize(("function", "error", "message"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_gets_a_plain_message(function, error, message):
    wide = pa.array([Decimal(1)], pa.decimal256(60, 2))
    table = table_of(wide=wide, half=np.ones(1, np.float16), text=["a"], list=[[1]])
    with pytest.raises(error, match=message):
        njit(function)(table)


def test_a_cached_function_is_loaded_whichever_package_is_imported_first(tmp_path):
    (tmp_path / "loop.py").write_text(
        "from numba import njit\n@njit(cache=True)\ndef last(column):\n    return column[1]\n"
    )
    program = """
        import sys
        sys.path.insert(0, sys.argv[1])
        import {}
        column = parquet_vec.BinaryColumnVector.from_values([b"a", b"longer than twelve"])
        assert "parquet_vec.njit" not in sys.modules
        print(loop.last(column).tobytes().decode(), len(loop.last.stats.cache_hits))
    """
    assert run_python(program.format("parquet_vec, loop"), tmp_path) == "longer than twelve 0"
    assert run_python(program.format("loop, parquet_vec"), tmp_path) == "longer than twelve 1"
