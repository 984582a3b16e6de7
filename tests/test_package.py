"""What is declared, and what is built. `make wheel` runs the slow tests, which need a package index."""

import ast
import json
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import parquet_vec as pv
from parquet_vec import extras
from parquet_vec.kernels.toolchain.build import all_kernels
from parquet_vec.kernels.toolchain.processors import shipped_targets
from tests.support.writers import write

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
READ = "import parquet_vec as pv; print(pv.__file__); print(pv.read_table('file.parquet').to_pydict())"
WARM_UP = "from parquet_vec.cli.main import main; sys.exit(main(['warmup', '--json']))"
WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None; " if shipped_targets() else "import sys; "
BROUGHT_BY_FILESYSTEMS = {"aiobotocore", "botocore", "huggingface_hub", "multidict"}
"""A store's module is imported only for a filesystem that the user has, whose own package needs these."""
COLUMNS = {"n": [1, None, 3], "text": ["a", "b", None], "list": [[1.5], [], None]}


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_packages(folder):
    nodes = [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.split(".")[0] for name in modules} - {
        *sys.stdlib_module_names,
        "parquet_vec",
        "bench",
        "tests",
    }


@pytest.mark.parametrize(
    ("folder", "extras"),
    [
        ("parquet_vec", [*(extra for extra, _ in extras.LIBRARIES.values()), "test-torch"]),
        ("bench", ["bench"]),
        ("tests", ["bench", "test", "test-torch"]),
    ],
)
def test_every_import_is_declared(folder, extras):
    optional = [requirement for extra in extras for requirement in PROJECT["optional-dependencies"][extra]]
    declared, providers = set(map(distribution, PROJECT["dependencies"] + optional)), packages_distributions()
    imported = imported_packages(ROOT / folder)
    if folder == "parquet_vec":
        imported -= BROUGHT_BY_FILESYSTEMS
    assert {
        name for name in imported if declared.isdisjoint(map(distribution, providers.get(name, [name])))
    } == set()


@pytest.mark.parametrize("package", extras.LIBRARIES)
def test_the_version_that_is_checked_is_the_floor_of_its_extra(package):
    extra, oldest = extras.LIBRARIES[package]
    declared = {distribution(given): given for given in PROJECT["optional-dependencies"][extra]}
    assert declared[package].endswith(f">={oldest}")


@pytest.mark.parametrize(
    ("package", "old", "call"),
    [
        ("pandas", "2.1.4", pv.Table.to_pandas),
        ("polars", "1.9.0", pv.Table.to_polars),
        ("pyarrow", "9.0.0.dev12", pv.Table.to_arrow),
        ("fsspec", "2023.12.2", lambda _: pv.read_table("memory://file")),
    ],
)
def test_a_library_that_is_too_old_is_named_with_both_versions(monkeypatch, package, old, call):
    table, (extra, oldest) = pv.read_table(write(COLUMNS)), extras.LIBRARIES[package]
    monkeypatch.setattr(f"{package}.__version__", old)
    with pytest.raises(ImportError, match=f'{package} {oldest} or later, but {old} is installed.*"{extra}"'):
        call(table)


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A virtual environment outside the checkout. It never gets an extra."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder)
    return folder


@pytest.mark.slow
def test_both_archives_hold_the_whole_package_and_its_type_marker(built):
    expected = {path.relative_to(ROOT).as_posix() for path in (ROOT / "parquet_vec").rglob("*.py")}
    expected.add("parquet_vec/py.typed")
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        assert {name.partition("/")[2] for name in sdist.getnames()} >= expected
        assert {
            name for name in wheel.namelist() if not re.search(r"\.dist-info/|\.kernel$", name)
        } == expected


@pytest.mark.slow
def test_only_the_wheel_holds_kernels_and_it_serves_every_python(built):
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        assert not [name for name in sdist.getnames() if name.endswith(".kernel")]
        folders = Counter(Path(name).parent.name for name in wheel.namelist() if name.endswith(".kernel"))
    assert folders == {target.cpu: len(all_kernels()) for target in shipped_targets()}
    assert re.search(r"-py3-none-linux_\w+\.whl$" if folders else r"-py3-none-any\.whl$", built[1].name)


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_clean_install_reads_without_numba_and_runs_the_command(origin, built, environment, tmp_path):
    if origin == "git" and not (ROOT / ".git").exists():
        pytest.skip("the checkout is not a git repository")
    python = environment / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "--quiet", "--disable-pip-version-check"]
    run(*pip, "uninstall", "--yes", PROJECT["name"], cwd=tmp_path)
    run(
        *pip,
        "install",
        "--no-compile",
        built[1] if origin == "wheel" else f"git+{ROOT.as_uri()}",
        cwd=tmp_path,
    )
    (tmp_path / "file.parquet").write_bytes(write(COLUMNS))

    location, columns = run(python, "-I", "-c", WITHOUT_NUMBA + READ, cwd=tmp_path).splitlines()
    assert Path(location).is_relative_to(environment)
    assert ast.literal_eval(columns) == COLUMNS
    assert json.loads(run(python, "-I", "-c", WITHOUT_NUMBA + WARM_UP, cwd=tmp_path))["kernels"] > 0
    lines = run(environment / "bin" / "parquet-vec", "cat", "file.parquet", cwd=tmp_path).splitlines()
    assert [list(json.loads(line).values()) for line in lines] == list(
        map(list, zip(*COLUMNS.values(), strict=True))
    )
