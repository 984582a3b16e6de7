"""Thrift compact-protocol structs, declared as classes and decoded by the `thrift` package's C module.

The C decoder crashes on a position past the end of its buffer, so `Decoder.decode` checks that. It also
accepts most flipped bits without an error, so callers must check the fields that they rely on.
"""

from __future__ import annotations

import threading
from io import BytesIO
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeVar

from thrift.Thrift import TException, TType

from parquet_vec.errors import CorruptFileError

try:
    from thrift.protocol.fastbinary import decode_compact
except ImportError as error:
    raise ImportError(
        "parquet_vec needs the C module of the thrift package; install thrift from a wheel, "
        "or reinstall it with a C++ compiler present"
    ) from error


class WireType(NamedTuple):
    """A Thrift type, in the form that the C decoder takes."""

    code: int
    arguments: Any = None


BOOL = WireType(TType.BOOL)
I8 = WireType(TType.BYTE)
I32 = WireType(TType.I32)
I64 = WireType(TType.I64)
DOUBLE = WireType(TType.DOUBLE)
TEXT = WireType(TType.STRING, "UTF8")
BINARY = WireType(TType.STRING, "BINARY")

DECODE_ERRORS = (EOFError, TypeError, ValueError, OverflowError, TException)


class _Field(NamedTuple):
    id: int
    type: WireType
    default: Any


def field(id: int, type: WireType | type[Struct], default: Any = None) -> Any:
    """Declare a struct's field. One that is absent, or of another wire type, reads as `default`."""
    return _Field(id, _wire_type(type), default)


def list_of(element: WireType | type[Struct]) -> WireType:
    """Return the wire type of a list of these elements."""
    return WireType(TType.LIST, (*_wire_type(element), False))


def _wire_type(declared: WireType | type[Struct]) -> WireType:
    return declared if isinstance(declared, WireType) else WireType(TType.STRUCT, declared.layout)


class Struct:
    """Base of the declared structs. Undeclared fields are skipped, which is much cheaper than decoding."""

    layout: ClassVar[list[Any]]
    _specs: ClassVar[dict[int, tuple[Any, ...]]] = {}

    def __init_subclass__(cls) -> None:
        cls._specs = dict(cls._specs)
        for name, declared in list(vars(cls).items()):
            if isinstance(declared, _Field):
                cls._specs[declared.id] = (declared.id, declared.type.code, name, declared.type[1], None)
                setattr(cls, name, declared.default)
        cls.layout = [cls, tuple(cls._specs.get(id) for id in range(max(cls._specs, default=0) + 1))]


S = TypeVar("S", bound=Struct)


def redeclared(struct: type[S], **types: WireType | None) -> type[S]:
    """Return a subclass of a struct with other types for some fields. A type of None skips the field."""
    ids = {name: id for id, _, name, _, _ in struct._specs.values()}
    skipped = {ids[name] for name, given in types.items() if given is None}
    fields = {name: field(ids[name], given, getattr(struct, name)) for name, given in types.items() if given}
    specs = {id: spec for id, spec in struct._specs.items() if id not in skipped}
    return type(struct.__name__, (struct,), {**fields, "_specs": specs})


def list_header(structs: int) -> bytes:
    """Return the bytes that start a list of this many structs."""
    from thrift.protocol.TCompactProtocol import writeVarint

    buffer = BytesIO()
    writeVarint(buffer, structs)
    return b"\xfc" + buffer.getvalue()


def _refuse_refill(partial_read: bytes, wanted: int) -> NoReturn:
    raise EOFError("the bytes end too early")


class Decoder:
    """Decodes structs, and acts as the protocol object that the C decoder needs. It is not thread-safe."""

    def __init__(self) -> None:
        buffer = BytesIO()
        self.trans = SimpleNamespace(cstringio_buf=buffer, cstringio_refill=_refuse_refill)
        self.load, self.seek, self.tell = buffer.__init__, buffer.seek, buffer.tell  # type: ignore[misc]
        self.string_length_limit = self.container_length_limit = 0

    def position_type(self) -> WireType:
        """Return a wire type that skips a struct, and gives the position at which this decoder found it.

        The C decoder makes each struct by calling its class. Calling this type's class returns the position.
        """
        position = type("AnswersWithPosition", (type,), {"__call__": self.tell})("Position", (), {})
        return WireType(TType.STRUCT, [position, ()])

    def decode(self, struct: type[S], data: bytes, position: int = 0) -> tuple[S, int]:
        """Return the struct at `position` and the position after it."""
        if not 0 <= position < len(data):  # the C decoder would read outside the buffer
            raise CorruptFileError(f"{struct.__name__} lies outside the bytes that should hold it")
        self.load(data)
        self.seek(position)
        self.string_length_limit = self.container_length_limit = len(data)
        try:
            return decode_compact(struct(), self, struct.layout), self.tell()
        except DECODE_ERRORS as error:
            raise CorruptFileError(f"{struct.__name__} is not valid Thrift ({error})") from None
        finally:
            self.load()  # let go of the bytes, since a footer can be large


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.decoder = Decoder()


per_thread = _PerThread()


def decode(struct: type[S], data: bytes, position: int = 0) -> tuple[S, int]:
    """Return the struct at `position` and the position after it, or raise `CorruptFileError`."""
    return per_thread.decoder.decode(struct, data, position)


def decode_if_whole(struct: type[S], data: bytes) -> tuple[S, int] | None:
    """Decode the struct at the start of `data` as `decode` does, but return None if it is cut short.

    The struct must not declare any string or list.
    """
    decoder = Decoder()
    # No limit is needed: undeclared strings and lists are skipped, so a wrong length allocates nothing.
    decoder.string_length_limit = decoder.container_length_limit = (1 << 31) - 1
    decoder.load(data)
    try:
        return decode_compact(struct(), decoder, struct.layout), decoder.tell()
    except EOFError:
        return None
    except DECODE_ERRORS as error:
        raise CorruptFileError(f"{struct.__name__} is not valid Thrift ({error})") from None
