"""Coordinate reference systems, in the forms that Parquet, GeoParquet and GeoArrow give them."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

DEFAULT_CRS = "OGC:CRS84"
REFERENCE = "projjson:"
"""Before the key under which a file's metadata has the definition."""
_UNKNOWN = "srid:0"
_LONGEST_NAME = 80
# The format fixes the order of the axes, which is all that these two differ in.
_SYNONYMS = {"EPSG:4326": DEFAULT_CRS}


@lru_cache(maxsize=64)
def _json_object(text: str) -> dict[str, Any] | None:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _code(crs: str) -> str | None:
    """The `authority:code` that a PROJJSON definition gives itself."""
    match _json_object(crs):
        case {"id": {"authority": str(authority), "code": int(code) | str(code)}}:
            return f"{authority}:{code}"
    return None


def known_crs(crs: str) -> str | None:
    """Return the CRS, or None if it is the name for an unknown one, which Spark writes in capitals."""
    return None if crs.lower() == _UNKNOWN else crs


def crs_name(crs: str | None) -> str:
    """A few words for display: a PROJJSON definition takes kilobytes."""
    if crs is None:
        return "unknown CRS"
    name = _code(crs) or str((_json_object(crs) or {}).get("name", crs))
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def is_same_crs(one: str | None, other: str | None) -> bool:
    """Whether two writers mean one system, as far as that shows without a database of them."""
    return one == other or (one is not None and other is not None and _identity(one) == _identity(other))


def _identity(crs: str) -> Any:
    code, definition = _code(crs), _json_object(crs)
    if definition and not code:
        return definition | {"$schema": None}
    return _SYNONYMS.get(code or crs, code or crs)


def from_geoarrow(metadata: bytes) -> tuple[str | None, str]:
    """The CRS and the edges in the metadata of a GeoArrow extension type."""
    given = _json_object(metadata.decode(errors="replace")) or {}
    crs, edges = given.get("crs"), str(given.get("edges") or "planar")
    if crs is None or str(crs).startswith(REFERENCE):  # pyarrow passes one on, without what it refers to
        return None, edges
    prefix = "srid:" if given.get("crs_type") == "srid" else ""
    return known_crs(prefix + (crs if isinstance(crs, str) else json.dumps(crs))), edges


def geoarrow_metadata(crs: str | None, edges: str | None) -> bytes:
    """The metadata of a GeoArrow extension type, which leaves out an unknown CRS and planar edges."""
    metadata: dict[str, Any] = {} if edges == "planar" else {"edges": edges}
    if crs is None:
        pass
    elif definition := _json_object(crs):
        metadata |= {"crs": definition, "crs_type": "projjson"}
    elif crs.startswith("srid:"):
        metadata |= {"crs": crs.removeprefix("srid:"), "crs_type": "srid"}
    else:
        metadata |= {"crs": crs, "crs_type": "authority_code"} if crs == DEFAULT_CRS else {"crs": crs}
    return json.dumps(metadata).encode()
