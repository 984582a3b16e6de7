"""The manual: its examples run and print what they say, its links resolve, and public names are explained."""

import inspect
import re
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from parquet_vec.system.lazy import cached_property

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A comment after a print gives its output.
PROMISED_OUTPUT = re.compile(r"^ *print\(.*\)  # (.*)$", re.MULTILINE)
# Remote examples run against a store in memory.
STAND_INS = {
    "s3://bucket/": "memory://bucket/",
    "https://example.com/": "memory://bucket/",
    '"s3"': '"memory"',
}


def page_name(page):
    return page.name


def trips(repeats):
    rows = {"city": ["Oslo", "Lima", "Kyoto"], "fare": [12.5, 61.0, 80.25], "tip": [2, None, 5]}
    return pa.table({name: values * repeats for name, values in rows.items()})


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """The files that the examples name: in the working directory, and in a bucket in memory."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(trips(31_000), "trips.parquet", row_group_size=30_000)
    partitions = [f"trips/year={year}/day={year}-01-31/zip=007/part.parquet" for year in (2022, 2023, 2024)]
    for path in map(Path, ["january.parquet", "february/part.parquet", *partitions]):
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(trips(10), path)
    devices = ["mobile", "desktop", "mobile", "mobile", "tablet", None]
    pq.write_table(pa.table({"device": devices}), "visits.parquet", row_group_size=3)
    urls = ["/cart?add=7", "/cart?add=8", "/search?q=socks", "/checkout", "/checkout"]
    pq.write_table(pa.table({"visitor": [1, 2, 2, 1, 2], "url": urls}), "views.parquet")
    store = fsspec.filesystem("memory")
    for path in ["trips.parquet", *partitions]:
        store.pipe_file(f"/bucket/{path}", Path(path).read_bytes())
    yield
    store.rm("/bucket", recursive=True)


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=page_name)
def test_examples_run_and_print_what_their_comments_say(page, capsys):
    namespace = {}
    for code in EXAMPLE.findall(page.read_text()):
        for remote, stand_in in STAND_INS.items():
            code = code.replace(remote, stand_in)
        assert set(re.findall(r"(\w+)://", code)) <= {"memory"}, "an example would reach the network"
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out.splitlines()
        if promised := PROMISED_OUTPUT.findall(code):
            assert printed == promised


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each relative link."""
    targets = [target.partition("#") for target in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_relative_links_resolve(page):
    broken = [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page_and_notebook():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert {*PAGES[1:], *(ROOT / "notebooks").glob("*.ipynb")} - linked == set()


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`([\w/]+\.py)`", prose(ROOT / "docs" / "architecture.md"))
    assert named
    assert [
        name for name in named if not any((top / name).exists() for top in (ROOT, ROOT / "parquet_vec"))
    ] == []


def is_ours(value):
    return value.__module__.startswith("parquet_vec")


def has_own_docstring(value):
    """Dataclasses and named tuples make one up from their fields."""
    return bool(value.__doc__) and not value.__doc__.startswith(f"{value.__name__}(")


def undocumented_members(cls):
    """Public methods and properties that have no docstring, and override none that has."""
    documented = {}
    for base in filter(is_ours, cls.__mro__):
        for name, member in vars(base).items():
            if name.startswith("_"):
                continue
            if inspect.isroutine(member) or isinstance(member, property | cached_property):
                documented[name] = documented.get(name) or bool(member.__doc__)
    return [f"{cls.__name__}.{name}" for name, has_docstring in documented.items() if not has_docstring]


@pytest.mark.parametrize("module", [pv, vz], ids=lambda module: module.__name__)
def test_public_names_have_docstrings(module):
    public = {name: getattr(module, name) for name in module.__all__}
    missing = [name for name, value in public.items() if not has_own_docstring(value)]
    for cls in filter(inspect.isclass, public.values()):
        missing += undocumented_members(cls)
    assert missing == []
