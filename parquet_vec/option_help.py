"""Shows the read options in `help` and `inspect.signature`, for the functions that take `**options`."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, Signature, cleandoc, signature
from types import FunctionType
from typing import Any, TypeVar

from parquet_vec.options import ReadOptions

F = TypeVar("F", bound=Callable[..., Any])

_EXPLANATIONS = cleandoc(ReadOptions.__doc__ or "").partition("\n\n")[2]


def shows_options(function: F) -> F:
    """Put the options in the place of a function's `**options`, and explain them in its docstring.

    The function is not wrapped, so a call costs no more than before.
    """
    lazy = _LazySignature.__new__(_LazySignature)
    lazy.function = function
    vars(function)["__signature__"] = lazy
    function.__doc__ = f"{cleandoc(function.__doc__ or '')}\n\n{_EXPLANATIONS}".strip()
    return function


class _LazySignature(Signature):
    """A signature that is initialized when it is first looked at, so that no import waits for it."""

    function: Callable[..., Any]

    def __getattr__(self, name: str) -> Any:
        if function := vars(self).get("function"):
            written = _signature_in_source(function)
            super().__init__(_with_options(written), return_annotation=written.return_annotation)
        return object.__getattribute__(self, name)


def _signature_in_source(function: Any) -> Signature:
    """Return a function's signature as it was written, by way of a copy that lacks `__signature__`."""
    bare = FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    bare.__annotations__ = function.__annotations__
    return signature(bare)


def _with_options(written: Signature) -> list[Parameter]:
    """Return a function's parameters, with one for each option that it does not name itself."""
    defaults = ReadOptions._field_defaults | {"limits": None}  # None means the same, and is shorter to print.
    options = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
        if name not in written.parameters
    ]
    *named, _ = written.parameters.values()
    return [*named, *options, Parameter("pyarrow_options", Parameter.VAR_KEYWORD)]
