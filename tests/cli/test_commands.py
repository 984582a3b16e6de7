"""The `parquet-vec` command."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.cli.main import main
from tests.support.builder import Chunk, build_file, column_file, leaf, list_of, text
from tests.support.pages import DictionaryPage, Page, dictionary_pages
from tests.support.writers import write

COMMAND = Path(sys.executable).with_name("parquet-vec")
TRIPS = {
    "id": [1, 2, 3, 4],
    "city": ["Oslo", "東京", None, "a, b"],
    "fare": pa.array([0.1, 60, 75.5, None], pa.float32()),
    "day": [date(2024, 1, day) for day in range(1, 5)],
    "zip code": ["007", "7", "null", ""],
    "paid": [True, False, True, None],
}
HOSTILE = "\x1b[2J\x9b31m\x07[bold]x[/nope]"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Runs a command on a file of these bytes or columns; returns the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(command, file, *arguments):
        Path("f.parquet").write_bytes(file if isinstance(file, bytes) else write(file))
        return main([command, "f.parquet", *arguments]), *capsys.readouterr()

    return run


def json_lines(result):
    status, out, err = result
    assert (status, err) == (0, "")
    return [json.loads(line, parse_constant=pytest.fail) for line in out.splitlines()]


def on_a_terminal(*arguments, columns=80):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": str(columns)}
    with subprocess.Popen([COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    return shown.decode()


def test_schema_lists_names_types_and_nullability(run):
    data = build_file([leaf("n"), text("s", "optional")], [])
    assert json_lines(run("schema", data, "--json")) == [
        [{"name": "n", "type": "int32", "nullable": False}, {"name": "s", "type": "string", "nullable": True}]
    ]


def test_a_directory_is_one_table(tmp_path, capsys):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / "f.parquet").write_bytes(write({"x": [year - 2000]}))
    assert main(["cat", str(tmp_path), "-f", "year > 2023"]) == main(["check", str(tmp_path)]) == 0
    row, *verdicts = capsys.readouterr().out.splitlines()
    assert json.loads(row) == {"x": 24, "year": 2024}
    assert len(verdicts) == 2


def test_meta_gives_row_groups_statistics_and_key_values(run):
    data = write(pa.table(TRIPS).replace_schema_metadata({"owner": "me"}), row_group_size=3)
    [meta] = json_lines(run("meta", data, "--json"))
    assert [group["num_rows"] for group in meta["row_groups"]] == [3, 1]
    assert meta["row_groups"][0]["columns"][3]["statistics"]["max"] == "2024-01-03"
    assert meta["metadata"]["owner"] == "me"
    assert "row groups      2" in run("meta", data)[1]


def test_head_aligns_wide_characters_and_numbers(run):
    assert run("head", TRIPS, "-n", "3", "-c", "city,fare", "-c", "id")[1].splitlines() == [
        "city  fare  id",
        "----  ----  --",
        "Oslo   0.1   1",
        "東京  60.0   2",
        "null  75.5   3",
    ]


@pytest.mark.parametrize("wanted", [1, 7, 5000, 100_000])
@pytest.mark.parametrize("below", [None, 0, 3, (1 << 16) + 2])
def test_tail_gives_the_last_matching_rows(run, wanted, below):
    numbers, filters = range(70_000), [] if below is None else ["-f", f"n < {below}"]
    lines = run("tail", {"n": numbers}, "--json", "-n", str(wanted), *filters)[1].splitlines()
    assert lines == [f'{{"n": {n}}}' for n in numbers[:below][-wanted:]]


def test_tail_shows_a_table(run):
    assert run("tail", TRIPS, "-n", "2", "-c", "id")[1].split() == ["id", "--", "3", "4"]


def test_count_counts_matching_rows(run):
    assert run("count", TRIPS) == (0, "4\n", "")
    assert json_lines(run("count", TRIPS, "-f", "fare > 50", "--json")) == [{"rows": 2}]


def test_a_filter_on_a_key_passes_over_a_half_written_file(tmp_path, capsys):
    for key, data in [(1, write({"x": [7]})), (2, b"PAR1")]:
        (tmp_path / f"k={key}").mkdir()
        (tmp_path / f"k={key}" / "f.parquet").write_bytes(data)
    assert (main(["count", str(tmp_path), "-f", "k < 2"]), *capsys.readouterr()) == (0, "1\n", "")
    status = main(["cat", str(tmp_path), "-f", "k < 2", "-f", "x == 7"])
    assert json_lines((status, *capsys.readouterr())) == [{"x": 7, "k": 1}]


def test_several_sources_are_one_table(run):
    Path("g.parquet").write_bytes(write({"x": [2], "y": ["b"]}))
    assert json_lines(run("cat", {"x": [1]}, "g.parquet")) == [{"x": 1, "y": None}, {"x": 2, "y": "b"}]
    assert run("count", {"x": [1]}, "g.parquet", "*.parquet")[1] == "4\n"


@pytest.mark.parametrize("piped", [True, False])
@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["tail", "-n1", "-c", "id", "--json"], '{"id": 4}'),
        (["count", "-", "f.parquet", "-"], "12"),
        (["meta"], "rows            4"),
        (["pages", "-", "id"], "DATA_PAGE"),
        (["check", "-"], "ok, 4 rows"),
    ],
)
def test_standard_input_is_a_source(tmp_path, monkeypatch, capsys, piped, arguments, shown):
    monkeypatch.chdir(tmp_path)
    Path("f.parquet").write_bytes(write(TRIPS))
    with subprocess.Popen(["cat", "f.parquet"], stdout=subprocess.PIPE) as cat, open("f.parquet") as file:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(cat.stdout) if piped else file)
        assert main(arguments) == 0
    assert shown in capsys.readouterr().out


def test_a_named_pipe_is_a_source_and_errors_name_it(capsys):
    with subprocess.Popen(["echo", "not Parquet at all"], stdout=subprocess.PIPE) as echo:
        assert main(["head", name := f"/dev/fd/{echo.stdout.fileno()}"]) == 1
    assert f"{name}: this is not a Parquet file" in capsys.readouterr().err


def test_the_version_is_the_packages(capsys):
    assert (main(["--version"]), capsys.readouterr().out) == (0, f"parquet-vec {pv.__version__}\n")


def test_head_counts_matching_rows(run):
    assert json_lines(run("head", TRIPS, "-n1", "-c", "id", "-f", "id > 2", "--json")) == [{"id": 3}]
    assert run("head", TRIPS, "-c", "id", "-f", "id > 9") == (0, "id\n--\n", "")


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        (["fare>50"], [2, 3]),
        (["fare = 0.1"], [1]),
        (["id < 2.5"], [1, 2]),
        (["id <> 2", "id <= 3"], [1, 3]),
        (["city in Oslo, 東京"], [1, 2]),
        (["city NOT IN ('a, b', \"Oslo\")"], [2, 3]),
        (["city not in Oslo", "city is not null"], [2, 4]),
        (["city is null"], [3]),
        (["city is not null"], [1, 2, 4]),
        (["day >= 2024-01-03"], [3, 4]),
        (["zip code == 007"], [1]),
        (['"zip code" == "null"'], [3]),
        (["zip code == ''"], [4]),
        (["paid == false"], [2]),
    ],
)
def test_a_filter_value_has_its_columns_type(run, filters, ids):
    rows = json_lines(run("cat", TRIPS, "-c", "id", *(f"--filter={test}" for test in filters)))
    assert [row["id"] for row in rows] == ids


SCALARS = [
    (pa.uint64(), 2**64 - 1, 2**64 - 1),
    (pa.float32(), 0.1, 0.1),
    (pa.float64(), float("-inf"), "-Infinity"),
    (pa.decimal128(38, 30), Decimal("-1e-30"), "-0." + "0" * 29 + "1"),
    (pa.date32(), -1, "1969-12-31"),
    (pa.timestamp("ns"), 1, "1970-01-01T00:00:00.000000001"),
    (pa.timestamp("ms", "Asia/Tokyo"), 1500, "1970-01-01T00:00:01.500Z"),
    (pa.time64("ns"), 3661 * 10**9 + 5, "01:01:01.000000005"),
    (pa.duration("ms"), -1500, "PT-1.500S"),
    (pa.binary(), b"a\\\x00\xff", r"a\\\x00\xff"),
    (pa.uuid(), UUID(int=1).bytes, str(UUID(int=1))),
    (pa.dictionary(pa.int32(), pa.string()), "a", "a"),
]
NESTED = [
    (pa.list_(pa.float64()), [float("nan"), None], ["NaN", None]),
    (pa.map_(pa.int32(), pa.date32()), [(1, 0)], [[1, "1970-01-01"]]),
    (pa.struct({"a": pa.binary()}), {"a": b"x"}, {"a": "x"}),
]


@pytest.mark.parametrize(("type", "value", "expected"), SCALARS + NESTED, ids=str)
def test_every_type_is_strict_json(run, type, value, expected):
    assert json_lines(run("cat", {"x": pa.array([value, None], type)})) == [{"x": expected}, {"x": None}]


@pytest.mark.parametrize(("type", "value", "shown"), SCALARS, ids=str)
def test_a_printed_value_finds_its_row(run, type, value, shown):
    assert json_lines(run("cat", {"x": pa.array([None, value], type)}, "-f", f"x == {shown}")) == [
        {"x": shown}
    ]


def test_csv_keeps_text_and_tells_null_from_empty(run):
    texts = ['say "hi", twice', "two\r\nlines", "👩\u200d🔬\xa0", "", None]
    out = run("cat", {"text": texts, "list": [[1, 2]] * 5}, "--csv")[1]
    assert list(csv.reader(io.StringIO(out, newline="")))[1:] == [[text or "", "[1, 2]"] for text in texts]
    assert out.endswith('\n"","[1, 2]"\n,"[1, 2]"\n')


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_csv_has_no_live_formula_but_keeps_negative_numbers(run, formula):
    out = run("cat", {formula: [formula], "n": [-1], "d": [Decimal("-1.5")]}, "--csv")[1]
    assert list(csv.reader(io.StringIO(out, newline=""))) == [
        [f"'{formula}", "n", "d"],
        [f"'{formula}", "-1", "-1.5"],
    ]
    assert run("cat", {formula: [formula]}, "--csv", "--allow-formulas")[1] == f'"{formula}"\n' * 2


@pytest.mark.parametrize("command", ["schema", "meta", "head", "cat", "pages", "stats"])
def test_text_from_a_file_cannot_steer_a_terminal(run, command):
    table = pa.table({HOSTILE: [HOSTILE], "nested": [{HOSTILE: [HOSTILE]}]}, metadata={HOSTILE: HOSTILE})
    for options in [[], ["--csv" if command == "cat" else "--json"]]:
        out = run(command, table, *options)[1]
        assert out.replace("\n", "").isprintable()
        assert "[bold]x[/nope]" in out


def test_json_escapes_lose_nothing(run):
    value = HOSTILE + "\u202e\U000e0001\x7f é"
    assert json_lines(run("cat", {"x": [value]})) == [{"x": value}]


def test_cat_ends_quietly_on_a_closed_pipe(tmp_path):
    (path := tmp_path / "f.parquet").write_bytes(write({"x": range(200_000)}))
    with subprocess.Popen([COMMAND, "cat", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b'{"x": 0}\n'
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_wide_table_goes_on_in_blocks_on_a_terminal(tmp_path):
    (path := tmp_path / "f.parquet").write_bytes(write({f"column_{n}": [f"value_{n}"] for n in range(10)}))
    lines = on_a_terminal("head", path, columns=40).splitlines()
    shown = [line for line in lines if line.startswith("value")]
    assert max(map(len, shown)) <= 40
    assert " ".join(shown).split() == [f"value_{n}" for n in range(10)]


def test_long_cells_are_cut_so_that_a_table_fits_the_terminal_but_not_in_a_pipe(run):
    columns = {"a": ["東" * 200], "n": [Decimal("9" * 70)], "b": ["x" * 200]}
    assert run("head", columns)[1].splitlines()[2].split() == ["東" * 200, "9" * 70, "x" * 200]
    shown = on_a_terminal("head", "f.parquet", "-c", "a,b", columns=100).splitlines()
    assert shown[2:] == ["東" * 24 + "…  " + "x" * 48 + "…"]
    assert "9" * 70 in on_a_terminal("head", "f.parquet")


def test_pages_points_out_fallback_and_missing_indexes(run):
    data = column_file(leaf(), [*dictionary_pages([5], [0, 0]), Page([6])], [Page([7])])
    out = run("pages", data)[1]
    assert "Dictionary fallback in 1 of 2 chunks: x" in out
    assert "No offset index" in out
    [pages] = json_lines(run("pages", data, "x", "--json"))
    assert [(page["row_group"], page["page"]) for page in pages] == [(0, 0), (0, 1), (0, 2), (1, 0)]
    assert "No " not in run("pages", write(TRIPS, write_page_index=True))[1]


def damaged_places(run, data):
    status, out, err = run("check", data, "--json")
    assert (status, err.count("\n")) == (1, 1)
    return [(found["row_group"], found["column"], found["page"]) for found in json.loads(out)["problems"]]


def test_check_passes_a_sound_file(run):
    assert run("check", TRIPS) == (0, "f.parquet: ok, 4 rows\n", "")


def test_check_names_each_damaged_page_of_each_chunk(run):
    good, short, bad_sum = Page([1]), Page([1], body=b"\0"), Page([1], header={"crc": 1})
    words, not_text = Page([b"longer than a view"]), Page([b"\xff"])
    groups = [
        [[short, good, bad_sum], [words, not_text, words]],
        [[good], [words]],
        [[good, short], [not_text] * 2],
    ]
    data = build_file([leaf("n"), text("s")], groups)
    assert damaged_places(run, data) == [
        (0, "n", 0),
        (0, "n", 2),
        (0, "s", 1),
        (2, "n", 1),
        (2, "s", 0),
        (2, "s", 1),
    ]
    assert 'f.parquet, row group 0, column "n", page 2: ' in run("check", data)[1]


@pytest.mark.parametrize(("offset_index", "pages"), [(None, [2]), ({}, [2, 4])])
def test_check_passes_a_damaged_header_by_the_offset_index(run, offset_index, pages):
    chunk = dictionary_pages([5, 6], [0], [1], [0], [3])
    chunk[2].header = {"compressed_page_size": -1}
    data = column_file(leaf(), Chunk(chunk, offset_index=offset_index))
    assert damaged_places(run, data) == [(0, "x", page) for page in pages]


def test_check_blames_a_damaged_dictionary_and_not_the_pages_that_use_it(run):
    keys = [Page([0], "RLE_DICTIONARY", header=header) for header in ({}, {}, {"crc": 1})]
    data = column_file(leaf(), [DictionaryPage([5, 6], body=b"\0"), *keys])
    assert damaged_places(run, data) == [(0, "x", 0), (0, "x", 3)]


@pytest.mark.parametrize("offset_index", [None, {}])
def test_check_does_not_blame_the_pages_after_a_damaged_one_in_a_list(run, offset_index):
    pages = [Page([1, 2], definition=[2, 2], repetition=[0, 1], header=h) for h in ({}, {"crc": 1}, {}, {})]
    data = column_file(list_of("x", leaf("element")), Chunk(pages, offset_index=offset_index))
    assert damaged_places(run, data) == [(0, "x.list.element", 1)]


def test_check_reports_a_file_that_is_not_parquet(run):
    assert damaged_places(run, b"not Parquet at all") == [(None, None, None)]


def test_check_shows_progress_on_a_terminal(tmp_path):
    (path := tmp_path / "f.parquet").write_bytes(write(TRIPS))
    assert "100%" in on_a_terminal("check", path)


@pytest.mark.parametrize(
    ("command", "file", "arguments", "status", "message"),
    [
        ("meta", b"", [], 1, "f.parquet"),
        ("head", TRIPS, ["-c", "Fare"], 1, 'did you mean "fare"?'),
        ("pages", TRIPS, ["no\nsuch"], 1, "no column"),
        ("cat", TRIPS, ["-f", "day > soon"], 1, "soon"),
        ("cat", TRIPS, ["-f", "id > many"], 2, "int64"),
        ("cat", TRIPS, ["-f", "fare"], 2, "operator"),
        ("cat", TRIPS, ["-f", "city = null"], 2, "is null"),
        ("cat", TRIPS, ["-f", "city = Oslo and id > 1"], 2, "repeat --filter"),
        ("cat", TRIPS, ["-f", "city = Oslo && id > 1"], 2, "repeat --filter"),
        ("cat", TRIPS, ["-f", "city = Oslo | city = Lima"], 2, "repeat --filter"),
        ("cat", TRIPS, ["-f", "city=Oslo, id>1"], 2, "repeat --filter"),
        ("cat", TRIPS, ["-f", "city in Oslo, Lima, id > 1"], 2, "repeat --filter"),
        ("cat", TRIPS, ["--csv", "--json"], 2, "not both"),
        ("head", TRIPS, ["--nope"], 2, "--nope"),
    ],
)
def test_an_error_is_one_line_on_stderr(run, command, file, arguments, status, message):
    given, out, err = run(command, file, *arguments)
    assert (given, out, err.count("\n")) == (status, "", 1)
    assert message in err


def test_after_warmup_a_read_compiles_nothing(tmp_path):
    summary = json.loads(subprocess.check_output([COMMAND, "warmup", "--json"]))
    sources = (Path(__file__).parents[2] / "parquet_vec" / "kernels").glob("*.py")
    assert summary["kernels"] >= sum(path.read_text().count("\n@kernel\n") for path in sources)
    (path := tmp_path / "f.parquet").write_bytes(write(TRIPS))
    program = """
import sys, parquet_vec as pv
pv.read_table(sys.argv[1], filters=[("id", ">", 1)]).to_pylist()
print("numba" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program, path]) == b"False\n"


def test_warmup_says_so_if_the_cache_is_not_writable(capsys, monkeypatch):
    monkeypatch.setattr("parquet_vec.kernels.toolchain.objects._cache_folders", lambda: [f"{__file__}/cache"])
    assert main(["warmup"]) == 1
    assert "not writable" in capsys.readouterr().err


def test_the_library_does_not_import_the_command_lines_libraries():
    program = "import sys, parquet_vec; print(*sys.modules)"
    assert not {"click", "rich"} & set(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )
