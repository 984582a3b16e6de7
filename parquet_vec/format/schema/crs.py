"""Coordinate reference systems, in the forms that Parquet, GeoParquet and GeoArrow give them."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

DEFAULT_CRS = "OGC:CRS84"
REFERENCE = "projjson:"
"""The prefix of a CRS that names the entry of the file's key-value metadata which defines it."""
_UNKNOWN = "srid:0"
_LONGEST_NAME = 80
# These two differ only in the order of their axes, and the format fixes that order.
_SYNONYMS = {"EPSG:4326": DEFAULT_CRS}


@lru_cache(maxsize=64)
def _json_object(text: str) -> dict[str, Any] | None:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _code(crs: str) -> str | None:
    """Return the `authority:code` that a PROJJSON definition gives itself, if it has one."""
    match _json_object(crs):
        case {"id": {"authority": str(authority), "code": int(code) | str(code)}}:
            return f"{authority}:{code}"
    return None


def known_crs(crs: str) -> str | None:
    """Return the CRS, or None for `srid:0`, which means unknown. Spark writes that name in capitals."""
    return None if crs.lower() == _UNKNOWN else crs


def crs_name(crs: str | None) -> str:
    """Return a short name for display, since a PROJJSON definition takes kilobytes."""
    if crs is None:
        return "unknown CRS"
    name = _code(crs) or str((_json_object(crs) or {}).get("name", crs))
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def is_same_crs(one: str | None, other: str | None) -> bool:
    """Return whether two CRSs are the same, as far as that can be told without a database of them."""
    return one == other or (one is not None and other is not None and _identity(one) == _identity(other))


def _identity(crs: str) -> Any:
    code = _code(crs)
    definition = _json_object(crs)
    if definition and not code:
        return definition | {"$schema": None}
    return _SYNONYMS.get(code or crs, code or crs)


def from_geoarrow(metadata: bytes) -> tuple[str | None, str]:
    """Return the CRS and the edges that the metadata of a GeoArrow extension type states."""
    given = _json_object(metadata.decode(errors="replace")) or {}
    crs = given.get("crs")
    edges = str(given.get("edges") or "planar")
    if crs is None or str(crs).startswith(REFERENCE):  # pyarrow keeps a reference but not its target
        return None, edges
    prefix = "srid:" if given.get("crs_type") == "srid" else ""
    return known_crs(prefix + (crs if isinstance(crs, str) else json.dumps(crs))), edges


def geoarrow_metadata(crs: str | None, edges: str | None) -> bytes:
    """Return the metadata of a GeoArrow extension type. It omits an unknown CRS and planar edges."""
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
