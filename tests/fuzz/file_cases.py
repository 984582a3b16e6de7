"""Reads of a damaged file. Each takes its options from the schema that the file now has."""

from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from tempfile import NamedTemporaryFile

import pyarrow as pa

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.fuzz.mutations import damaged_file
from tests.fuzz.results import contents, table_contents, validate
from tests.fuzz.specimens import specimens
from tests.support.thresholds import small_thresholds

LIMITS = pv.Limits(result_bytes=1 << 21)
"""A few bytes can honestly stand for gigabytes, which would only make a case slow."""
_MOST_BATCHES = 8
_LITERALS = {"int": 50, "uint": 50, "float": 50, "decimal": 7, "bool": True, "string": "a", "binary": b"a"}


def _filters(field, rng):
    literal = _LITERALS.get(field.type.kind)
    if literal is None or rng.random() < 0.2:
        return [(field.name, rng.choice(["is", "is not"]), None)]
    return [(field.name, *rng.choice([("==", literal), ("<", literal), ("!=", literal), ("in", [literal])]))]


def _options(file, rng):
    options = {"threads": rng.choice([1, 1, 1, 1, 3]), "page_checksum_verification": rng.random() < 0.5}
    names = file.schema.names
    if len(set(names)) < max(len(names), 1):
        return options
    field, rows = rng.choice(list(file.schema)), file.num_rows
    if rng.random() < 0.3:
        options["filters"] = _filters(field, rng)
    if rng.random() < 0.3 and rows:
        start = rng.randrange(rows)
        options["rows"] = rng.choice(
            [slice(start, start + 40), slice(start, None), slice(None, None, 3), [start, rng.randrange(rows)]]
        )
    if rng.random() < 0.3 and field.type.kind == "struct":
        options["columns"] = [f"{field.name}.{rng.choice(field.type.children).name}"]
    if rng.random() < 0.3 and not field.type.is_nested:
        options["read_dictionary"] = [field.name]
        options["dictionary_mode"] = rng.choice(["stable", "per_batch", "aligned"])
    return options


class _Unopened:
    """Reads by the functions, for which the scanner is the first to parse the footer."""

    def __init__(self, source):
        self.read = partial(pv.read_table, source, limits=LIMITS)
        self.iter_batches = partial(pv.iter_batches, source, limits=LIMITS)
        self.schema, self.num_rows = pv.Schema([]), 0
        with suppress(pv.ParquetError), pv.ParquetFile(source, limits=LIMITS) as file:
            self.schema, self.num_rows = file.schema, file.num_rows


def read_table(file, rng):
    options = _options(file, rng)
    return table_contents(file.read(**options), options["threads"])


def read_batches(file, rng):
    size = rng.choice([23, 64, 100, 1000])
    options = _options(file, rng)
    with file.iter_batches(size, **options) as batches:
        return [table_contents(batch, options["threads"]) for batch in islice(batches, _MOST_BATCHES)]


def _hand_over(file, rng):
    options = _options(file, rng)
    table = file.read(**options)
    validate(pa.table(table) if rng.random() < 0.5 else table.to_arrow())
    return table_contents(table, options["threads"])


def _conversions(file, rng):
    table = file.read(threads=1)
    with suppress(pv.UnsupportedFeatureError):  # a value that the other library cannot hold
        rng.choice([table.to_pylist, table.__repr__, table.to_pandas, table.to_polars])()


def read_metadata(file, rng):
    return repr(file.schema), repr(file.metadata.to_dict()), repr(file.column_sizes())


def _vectors(data, rng):
    seen = []
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(data, limits=LIMITS)
        flat = [field.column for field in reader.schema if field.column and field.column.length < 1000]
        if flat and len(set(reader.schema.names)) == len(reader.schema):
            vector = vz.allocate_vector(column := rng.choice(flat), capacity=64)
            while len(seen) < _MOST_BATCHES and reader.read_vector(column, vector):
                seen.append(contents(vector))
    return seen


_READS = (
    [read_table] * 6
    + [read_batches] * 4
    + [_hand_over] * 4
    + [_conversions, _conversions, read_metadata, _vectors]
)


@contextmanager
def on_disk(data):
    """There a kernel reads the page headers by itself."""
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield file.name


def file_case(rng):
    """A function that reads a damaged file, given a generator for its choices."""
    data, read = damaged_file(rng.choice(specimens()), rng), rng.choice(_READS)
    # Read-only bytes are decoded in place; writable ones are copied, as a file's are, to guarded memory.
    data = rng.choice([bytes, bytearray, bytearray])(data)

    def run(rng):
        is_unopened, is_on_disk = (
            read in (read_table, read_batches) and rng.random() < share for share in (0.5, 0.3)
        )
        with small_thresholds() if rng.random() < 0.5 else ExitStack(), ExitStack() as stack:
            source = stack.enter_context(on_disk(data)) if is_on_disk else data
            try:
                if read is _vectors:
                    return read(source, rng)
                return read(_Unopened(source) if is_unopened else pv.ParquetFile(source, limits=LIMITS), rng)
            except pv.ParquetError as error:
                if error.file is None:
                    raise AssertionError("the error does not name the file") from error
                raise

    return run
