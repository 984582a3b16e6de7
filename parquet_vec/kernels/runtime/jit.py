"""The decorators for compiled code. Numba is imported only when a kernel first runs.

Inside compiled code every number is an `int64`, addresses included, and nothing is allocated.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias

from parquet_vec.system.lazy import cached_property

# The annotations that compiled code uses beside `int`. The compiler goes by their names.
Input: TypeAlias = Any
"""Any contiguous buffer. The kernel sees its addresses as `.start` and `.end`; None is an empty one at 0."""
Output: TypeAlias = Any
"""As `Input`, but it must be writable."""
U8x16: TypeAlias = Any
"""A SIMD register of sixteen bytes."""
U8xN: TypeAlias = Any
"""The widest register of bytes that the processor has: sixteen of them, or 32 with AVX2."""
U32x8: TypeAlias = Any
"""Eight 32-bit lanes: one register with AVX2, and otherwise two."""
GroupPlan: TypeAlias = Any
"""The two sets of lanes that unpack one bit width."""


class Kernel:
    """A function that Python calls: one signature, compiled or loaded at first use."""

    def __init__(self, function: Callable[..., Any], releases_gil: bool) -> None:
        self.function, self.releases_gil = function, releases_gil

    @cached_property
    def run(self) -> Callable[..., Any]:
        """The machine code's entry point."""
        from parquet_vec.kernels.runtime import compiler

        return compiler.entry_point(self.function, self.releases_gil)

    __call__: Any = property(attrgetter("run"))  # no Python frame lies between the caller and the kernel


class _Callee:
    """A function that Numba learns of when compiled code first names it."""

    def __init__(self, function: Callable[..., Any], returns: str | None = None) -> None:
        self.function, self.returns = function, returns

    @cached_property
    def _numba_type_(self) -> Any:
        from parquet_vec.kernels.runtime import compiler

        if self.returns is None:
            return compiler.helper_type(self.function)
        return compiler.primitive_type(self.function, self.returns)


def kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel, which runs without the GIL. Its parameters are annotated `int`, `Input` or `Output`."""
    return Kernel(function, releases_gil=True)


def brief_kernel(function: Callable[..., Any]) -> Kernel:
    """Make a kernel that keeps the GIL, since it takes less time than to get it back from another thread."""
    return Kernel(function, releases_gil=False)


def helper(function: Callable[..., Any]) -> Any:
    """Make a function for kernels to call. It takes addresses in place of buffers."""
    return _Callee(function)


def primitive(returns: str) -> Callable[[Callable[..., Any]], Any]:
    """Make an operation from a function that emits LLVM IR, given a builder and the operands.

    `returns` is the name of an annotation, `"None"`, or `"same"` for the type of the first operand.
    """
    return lambda function: _Callee(function, returns)
