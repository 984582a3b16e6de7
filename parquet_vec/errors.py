"""The errors that a file can cause, and the limits past which it is refused."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from parquet_vec.system.resources import USABLE_MEMORY


def printable(text: str) -> str:
    """Escape control characters, so that text from a file cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class ParquetError(Exception):
    """A file cannot be read. `file`, `row_group`, `column` and `page` name the place, where known."""

    advice: str | None = None
    """What a Python caller can do about the problem. The command line leaves it out."""

    def __init__(
        self,
        problem: str,
        file: str | None = None,
        row_group: int | None = None,
        column: str | None = None,
        page: int | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem = problem
        self.file = file
        self.row_group = row_group
        self.column = column
        self.page = page

    def at(
        self,
        file: str | None = None,
        row_group: int | None = None,
        column: str | None = None,
        page: int | None = None,
    ) -> Self:
        """Fill in the parts of the place that are still unknown, and return the error."""
        self.file = file if self.file is None else self.file
        self.row_group = row_group if self.row_group is None else self.row_group
        self.column = column if self.column is None else self.column
        self.page = page if self.page is None else self.page
        return self

    def advising(self, advice: str | None) -> Self:
        """Set the advice, and return the error. Any mention of an option or a function belongs there."""
        self.advice = advice
        return self

    def __str__(self) -> str:
        return self.without_advice() + (f"; {printable(self.advice)}" if self.advice else "")

    def without_advice(self) -> str:
        """Return the place and the problem, for a user who is not writing Python."""
        parts = [
            ("{}", self.file),
            ("row group {}", self.row_group),
            ('column "{}"', self.column),
            ("page {}", self.page),
        ]
        place = ", ".join(form.format(part) for form, part in parts if part is not None)
        return printable(f"{place}: {self.problem}" if place else self.problem)


class CorruptFileError(ParquetError):
    """The bytes are not a valid Parquet file."""


class UnsupportedFeatureError(ParquetError):
    """The file is valid, but uses something that this reader does not read."""


class DecryptionError(ParquetError):
    """A key is missing or wrong, or an encrypted file is not as it was written."""

    @classmethod
    def without_keys(cls, what: str) -> Self:
        """Return the error for something that is encrypted, in a read that has no `decryption`."""
        return cls(f"{what} is encrypted").advising(
            "give its key with decryption=parquet_vec.Decryption(...)"
        )

    @classmethod
    def mismatch(cls, what: str, proof: str = "tag") -> Self:
        """Return the error for a module that fails authentication. The cipher cannot tell why it failed."""
        return cls(
            f"{what} does not match its {proof}: a key or AAD prefix is wrong, or the file was changed"
        )


class LimitExceededError(ParquetError):
    """The read would pass one of its `Limits`, or the memory that the process can get."""


Failure = Callable[[], Exception]


def repeatable(error: BaseException) -> Failure:
    """Return a function that makes an error anew, so that a failed reader never seems merely to have ended.

    The error itself is not kept, because its traceback would form a cycle that keeps files open.
    """
    if isinstance(error, ParquetError):
        bare = copy(error)
        # Once Dask has installed tblib, a copy has these too.
        bare.__traceback__ = bare.__cause__ = bare.__context__ = None
        return partial(copy, bare)
    return partial(RuntimeError, f"the read has failed: {error!r}")


def out_of_memory(file: str) -> LimitExceededError:
    """Return the error that replaces a `MemoryError` during a read."""
    return LimitExceededError("the read needs more memory than this process can get", file)


@dataclass(frozen=True)
class Limits:
    """What a read refuses to go past. Sizes are in bytes."""

    dictionary_bytes: int = 1 << 30
    """One merged dictionary: its values and its lookup table."""
    footer_bytes: int = 1 << 30
    """The footer of one file."""
    page_bytes: int = (1 << 31) - 1
    """One page, decompressed. The default is the most that the format can express."""
    nesting_depth: int = 100
    """Schema groups inside each other."""
    result_bytes: int = USABLE_MEMORY
    """The memory allocated for one table, or one step of a stream. By default, all that the process has."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the default `result_bytes` out of a pickle, since the receiver's memory may differ."""
        chosen = dict(vars(self))
        if self.result_bytes == USABLE_MEMORY:
            del chosen["result_bytes"]
        return partial(type(self), **chosen), ()

    def check(self, limit: str, amount: int, what: str) -> None:
        """Raise `LimitExceededError` if `amount` is past the field named `limit`."""
        if amount > getattr(self, limit):
            raise self.exceeded(limit, amount, what)

    def exceeded(self, limit: str, amount: int, what: str) -> LimitExceededError:
        """Return the error for an amount that is past the field named `limit`."""
        return LimitExceededError(f"{what} is {amount:,}, but Limits.{limit} is {getattr(self, limit):,}")
