"""Commits to a Delta table that are written by hand, from the protocol. The tests use these too."""

import base64
import json
import struct
import uuid
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pyroaring import BitMap64

_MAGIC = struct.pack("<I", 1681511377)
_TO_Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


def actions(table: Path, kind: str) -> list[dict[str, Any]]:
    """Return the log's actions of one kind, oldest first."""
    lines = [line for log in sorted(table.glob("_delta_log/*.json")) for line in log.read_text().splitlines()]
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(table: Path, *changes: Mapping[str, Any]) -> None:
    """Write the next version."""
    version = len(list(table.glob("_delta_log/*.json")))
    (table / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, changes)))


def protocol(*features: str) -> dict[str, Any]:
    """Return the action that makes a table need these features."""
    needs = {"readerFeatures": features, "writerFeatures": features}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **needs}}


def deletion(table: Path, add: dict[str, Any], rows: Iterable[int], inline: bool = False) -> list[Any]:
    """Return the actions that give an added file a deletion vector of these rows."""
    bitmap = BitMap64(rows)
    data = _MAGIC + bitmap.serialize()
    vector = {"sizeInBytes": len(data), "cardinality": len(bitmap)}
    if inline:
        vector |= {"storageType": "i", "pathOrInlineDv": _z85(data)}
    else:
        name = uuid.uuid4()
        framed = struct.pack(">BI", 1, len(data)) + data + struct.pack(">I", zlib.crc32(data))
        (table / f"deletion_vector_{name}.bin").write_bytes(framed)
        vector |= {"storageType": "u", "pathOrInlineDv": _z85(name.bytes), "offset": 1}
    remove = {"path": add["path"], "dataChange": True, "deletionVector": add.get("deletionVector")}
    return [{"remove": remove}, {"add": add | {"deletionVector": vector}}]


def _z85(data: bytes) -> str:
    return base64.b85encode(data, pad=True).translate(_TO_Z85).decode()
