"""Compiled kernels on disk, in Numba's cache folder.

Numba's own files miss a change in a callee's module, and run whatever bytes they hold. Ours are stamped
with a digest of the sources, and of their own contents.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import llvmlite
import numba
from llvmlite.binding import parse_assembly
from numba.core import config, event
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from parquet_vec import kernels

_QUIET_SECONDS = 1.5
_IMPORT = re.compile(r"^from parquet_vec\.kernels([.\w]*) import (.*)", re.MULTILINE)


@cache
def _sources(path: Path) -> dict[Path, str]:
    """The text of a module, and of the kernel modules that it imports."""
    found = {path: path.read_text("utf-8")}
    for module, names in _IMPORT.findall(found[path]):
        place = Path(__file__).parents[1].joinpath(*module.split("."))
        for imported in [place / name for name in names.split(", ")] if place.is_dir() else [place]:
            found |= _sources(imported.with_suffix(".py"))
    return found


class KernelCache(FunctionCache):
    """One file for each kernel, processor and compiler mode."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(kernels.cache_anchor)
        self._py_func = function

    @classmethod
    def open(cls, function: Callable[..., Any]) -> Any:
        """The cache of a kernel; none where no folder is writable."""
        try:
            return cls(function)
        except RuntimeError:
            return NullCache()

    def _path(self, context: Any) -> Path:
        mode = (context.codegen().magic_tuple(), config.OPT, config.BOUNDSCHECK, sys.implementation.cache_tag)
        name = f"{self._py_func.__module__}.{self._py_func.__name__}"
        return Path(self.cache_path, f"{name}.{hashlib.sha256(repr(mode).encode()).hexdigest()[:12]}.nbc")

    def _stamp(self, payload: bytes) -> bytes:
        sources = _sources(Path(self._py_func.__code__.co_filename))
        sources = sources | _sources(Path(__file__).with_name("compiler.py"))
        inputs = "".join([numba.__version__, llvmlite.__version__, self._py_func.__name__, *sources.values()])
        return hashlib.sha256(inputs.encode() + payload).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, unless its file is missing, stale or damaged."""
        try:
            stored = self._path(context).read_bytes()
        except OSError:
            return None
        stamp, payload = stored[:32], stored[32:]
        # Kernels need nothing of Numba's run time, so its slow start is left out.
        return self._impl.rebuild(context, pickle.loads(payload)) if stamp == self._stamp(payload) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a kernel in one step, so that other processes see all of it or nothing."""
        if not self._impl.check_cachable(compiled):
            return
        (name, kind, (machine_code, _)), *rest = self._impl.reduce(compiled)
        # Numba adds the IR, for inlining, which is slow to load. No code calls a kernel, so a name will do.
        entry = f'define void @"{compiled.fndesc.llvm_cpython_wrapper_name}"() {{ unreachable }}'
        payload = dumps(((name, kind, (machine_code, parse_assembly(entry).as_bitcode())), *rest))
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self.cache_path) as folder:
            draft = Path(folder, "kernel")
            draft.write_bytes(self._stamp(payload) + payload)
            os.replace(draft, self._path(compiled.target_context))


class _CompileNotice(event.Listener):
    """Says once, to someone who is watching, why the first read is slow."""

    def __init__(self) -> None:
        self.seconds, self.started, self.said = 0.0, 0.0, False

    def on_start(self, _: Any) -> None:
        if self.said or self.seconds + perf_counter() - self.started < _QUIET_SECONDS:
            return
        self.said = True
        if sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print("parquet_vec: compiling kernels for this machine; later runs load them", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


_notice = _CompileNotice()


@contextmanager
def announcing_slow_compiles() -> Iterator[None]:
    """Count the time spent inside towards the notice."""
    _notice.started = perf_counter()
    with event.install_listener("numba:compile", _notice):
        yield
    _notice.seconds += perf_counter() - _notice.started
