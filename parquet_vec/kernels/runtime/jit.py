"""The decorators for compiled code. Numba is imported only when a kernel has to be compiled.

Inside compiled code every number is an `int64`, addresses included, and nothing is allocated.
"""

from __future__ import annotations

import logging  # noqa: F401 (see the lock below)
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from importlib import import_module
from inspect import currentframe
from operator import attrgetter
from threading import RLock, get_ident, main_thread
from typing import Any, NamedTuple, TypeAlias

from parquet_vec.kernels.toolchain import sources  # it takes its digests before any kernel is defined
from parquet_vec.system.forks import modules_on_stack
from parquet_vec.system.lazy import cached_property
from parquet_vec.system.platform import at_fork
from parquet_vec.system.threads import Crew, call_as_awaited

# The annotations that compiled code uses beside `int`. The compiler goes by their names.
Input: TypeAlias = Any
"""Any contiguous buffer. The kernel sees its addresses as `.start` and `.end`; None is an empty one at 0."""
Output: TypeAlias = Any
"""A buffer like `Input`, which must also be writable."""
U8x16: TypeAlias = Any
"""A SIMD register of sixteen bytes."""
U8xN: TypeAlias = Any
"""The widest register of bytes that the processor has: sixteen of them, or 32 with AVX2."""
U32x8: TypeAlias = Any
"""Eight 32-bit lanes: one register with AVX2, and otherwise two."""
GroupPlan: TypeAlias = Any
"""The two `U32x8`, of byte indices and of shifts, with which `unpack_group` unpacks one bit width."""


# One thread at a time loads or compiles, and a fork waits for it. Otherwise a child could inherit a module
# that is half imported, or a lock of LLVM's or Numba's that nobody releases. A fork takes locks in the
# reverse of the order in which they were registered, and must not hold that of `logging` while Numba runs.
_loading = RLock()
at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


class Gil(Enum):
    """What a kernel does with the GIL when Python calls it. Regaining it from a busy thread takes 5 ms."""

    KEPT = auto()
    RELEASED_IF_LARGE = auto()
    RELEASED = auto()


class Definition(NamedTuple):
    """What a kernel is compiled from."""

    function: Callable[..., Any]
    gil: Gil


_kernels: dict[str, Kernel] = {}
_definitions: dict[str, Definition] = {}


class Kernel:
    """A function that Python and other kernels call: one signature, loaded or compiled at first use."""

    def __init__(self, name: str) -> None:
        self.name = name
        """The function's dotted name, with its module. Compiled code is found by this name alone."""
        self.body = 0
        """Once it is loaded, the address at which other kernels call it."""
        self._entry_point: Callable[..., Any] | None = None

    def definition(self) -> Definition:
        """Return the kernel's definition, and import its module if nothing else has."""
        if self.name not in _definitions:
            if not sources.are_unchanged():  # new source may not fit the tables that this process has
                raise RuntimeError("parquet_vec has been edited or upgraded since its import; restart Python")
            import_module(sources.module_of(self.name))
        return _definitions[self.name]

    def load(self) -> Callable[..., Any]:
        """Load or compile the machine code, once, and return its entry point."""
        load_here = partial(call_as_awaited, self._load_on_this_thread)
        if self._entry_point is not None or get_ident() != main_thread().ident or _caller_may_hold_lock():
            return load_here()
        # Ctrl-C strikes only the main thread, where it could leave a lock of llvmlite's or Numba's held.
        crew = Crew(1)
        try:
            return crew.start(load_here).result()
        finally:
            crew.close()

    def _load_on_this_thread(self) -> Callable[..., Any]:
        with _loading:
            from parquet_vec.kernels.toolchain.loader import load

            if self._entry_point is None:
                self.body, self._entry_point = load(self)
            return self._entry_point

    @cached_property
    def run(self) -> Callable[..., Any]:
        """The machine code's entry point."""
        return self.load()

    __call__: Any = property(attrgetter("run"))  # no Python frame lies between the caller and the kernel


def _caller_may_hold_lock() -> bool:
    """Return True if Numba or an import is under way on this thread. Loading needs the locks of both."""
    return any(module.startswith(("numba.", "importlib.")) for module in modules_on_stack(currentframe()))


def kernel_named(name: str) -> Kernel:
    """Return the kernel of a full name. Its module is imported only if the kernel has to be compiled."""
    return _kernels.setdefault(name, Kernel(name))


def link(name: str) -> int:
    """Load the kernel of this name for another kernel, and return the address of its body."""
    callee = kernel_named(name)
    callee.load()
    return callee.body


def _define(function: Callable[..., Any], gil: Gil) -> Kernel:
    name = full_name(function)
    if name in _definitions:  # a function that is defined again must not run the old one's code
        del _kernels[name]
    _definitions[name] = Definition(function, gil)
    return kernel_named(name)


def full_name(function: Callable[..., Any]) -> str:
    """Return the dotted name of a kernel or a helper, which starts with that of its module."""
    return f"{function.__module__}.{function.__qualname__}"


class Callee:
    """A helper or a primitive, which Numba learns of when compiled code first names it."""

    def __init__(self, function: Callable[..., Any], returns: str | None = None) -> None:
        self.function = function
        self.returns = returns
        """The name of a primitive's result type. A helper has None."""


def kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel. Each parameter is annotated as `int`, `Input`, `Output`, a table or a row.

    It lets go of the GIL if the buffers and tables that it may write add up to megabytes. A kernel that
    writes none goes by those that it reads.
    """
    return _define(function, Gil.RELEASED_IF_LARGE)


def brief_kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel that always keeps the GIL, since it is quick however large its buffers are."""
    return _define(function, Gil.KEPT)


def blocking_kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel that always lets go of the GIL, since it may wait for a file or for other threads."""
    return _define(function, Gil.RELEASED)


def helper(function: Callable[..., Any]) -> Any:
    """Make a function for kernels to call. It takes addresses in place of buffers."""
    return Callee(function)


def primitive(returns: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that turns a function that emits LLVM IR into an *operation* for kernels to call.

    The function is given a builder and then the operands. `returns` names the result's type: it is the name
    of an annotation, `"None"`, or `"same"` for the type of the first operand.
    """
    return lambda function: Callee(function, returns)
