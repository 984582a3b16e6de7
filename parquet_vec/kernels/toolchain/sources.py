"""The source files that a kernel is made from, and their digests.

A file is named by its path within the `kernels` package, with slashes.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cache

from xxhash import xxh3_128_digest

PACKAGE = __name__.removesuffix(".toolchain.sources")
FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _digests_within(folder: str, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    if not os.path.isdir(folder):  # the package is in a zip file, so its kernels cannot be stored
        return
    for name in os.listdir(folder):
        path = f"{folder}/{name}"
        if name.endswith(".py") and name[:-3].isidentifier():
            yield prefix + name, xxh3_128_digest(_read(path))
        elif name.isidentifier() and os.path.exists(f"{path}/__init__.py"):
            yield from _digests_within(path, f"{prefix}{name}/")


# Digests are taken now, so that they describe the code in memory even if the package is edited or upgraded.
_DIGESTS = dict(_digests_within(FOLDER))


def module_of(kernel: str) -> str:
    """The module that defines the kernel of a full name, if that is at its top level."""
    return kernel.rpartition(".")[0]


def file_of(module: str) -> str | None:
    """The file of a module, or None if the module is not in the package."""
    path = module.removeprefix(PACKAGE).replace(".", "/")
    candidates = [f"{path}.py"[1:], f"{path}/__init__.py"[1:]] if module.startswith(PACKAGE) else []
    return next((name for name in candidates if name in _DIGESTS), None)


def digest(files: Iterable[str]) -> bytes:
    """The digests that some files had when the package was imported, joined."""
    return b"".join(_DIGESTS.get(name, b"absent") for name in files)


def are_unchanged() -> bool:
    """Whether all files are as they were when the package was imported."""
    return dict(_digests_within(FOLDER)) == _DIGESTS


def files_behind(module: str) -> list[str]:
    """The files that decide the code of a module's kernels: its own, the compiler's, and their imports."""
    found: set[str] = set()
    waiting = [module, f"{PACKAGE}.toolchain.compiler"]
    while waiting:
        name = file_of(waiting.pop())
        if name and name not in found:
            found.add(name)
            waiting += _imports(name)
    return sorted(found)


@cache
def _imports(name: str) -> list[str]:
    """The full names of whatever a file imports. Some are modules, and others their members."""
    import ast
    from importlib.util import resolve_name

    package = ".".join([PACKAGE, *name.split("/")[:-1]])
    imported = []
    for node in ast.walk(ast.parse(_read(f"{FOLDER}/{name}"))):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imported += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return imported
