"""Turns a URL, or a path with an fsspec or pyarrow filesystem, into a store and a path within it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import unquote
from weakref import WeakValueDictionary

from parquet_vec.extras import is_instance, require
from parquet_vec.storage.remote.redaction import guarded, redact
from parquet_vec.storage.remote.stores import CONCURRENT_SMALL_REQUESTS, Store

_FILE_URL = re.compile(r"file://(?:localhost(?=/))?")
_FROM_WILDCARD_ON = re.compile(r"[^/]*[*?\[].*", re.DOTALL)
_adapters: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""The adapter of each pyarrow filesystem, by its `id`, so that the paths of a list share one store."""


def resolve(url: str, filesystem: Any, storage_options: Mapping[str, Any] | None) -> tuple[Any, str]:
    """Return the filesystem, either the one given or the one that the URL names, and the path within it.

    The filesystem is None for the local disk, which is read directly.
    """
    if filesystem is not None and storage_options:
        raise ValueError("give filesystem or storage_options, not both")
    if filesystem is None and (scheme := _FILE_URL.match(url)):
        return None, _local_path(url[scheme.end() :])
    if isinstance(filesystem, str) and "://" in filesystem:  # as in pyarrow, the URL of a directory
        return resolve(f"{filesystem.removesuffix('/')}/{url.removeprefix('/')}", None, None)
    if is_instance(filesystem, "fsspec.implementations.arrow", "ArrowFSWrapper"):
        return _in_arrow(filesystem._strip_protocol(url) if "://" in url else url, filesystem.fs)
    if is_instance(filesystem, "pyarrow._fs", "FileSystem"):
        return _in_arrow(url, filesystem)
    if filesystem is None:
        options = storage_options or {}
        filesystem, path = guarded(partial(_named_by, url, require("fsspec"), options), redact(url), options)
        if is_instance(filesystem, "fsspec.implementations.arrow", "ArrowFSWrapper"):  # as for hdfs://
            return _in_arrow(path, filesystem.fs)
    elif is_instance(filesystem, "fsspec", "AbstractFileSystem"):
        path = filesystem._strip_protocol(url)
    else:
        raise TypeError(
            f"filesystem must be an fsspec or pyarrow filesystem, not {type(filesystem).__name__}"
        )
    if type(filesystem).__module__ == "fsspec.implementations.local":
        return None, path
    return filesystem, path


def _named_by(url: str, fsspec: Any, options: Mapping[str, Any]) -> tuple[Any, str]:
    """Return the filesystem that a URL names, and the path within it."""
    filesystem, path = fsspec.core.url_to_fs(url, **options)
    if type(filesystem).__module__ != "s3fs.core":
        return filesystem, path
    # Unless it is told otherwise, botocore allows only ten connections.
    config = {"max_pool_connections": CONCURRENT_SMALL_REQUESTS, **filesystem.config_kwargs}
    return fsspec.core.url_to_fs(url, **{**options, "config_kwargs": config})


def store_for(filesystem: Any) -> Store:
    """Return the store that suits a filesystem."""
    match type(filesystem).__module__:  # a subclass elsewhere may change how bytes are read
        case "fsspec.implementations.http":
            from parquet_vec.storage.remote.http import HttpStore

            return HttpStore(filesystem)
        case "s3fs.core":
            from parquet_vec.storage.remote.s3 import S3Store

            return S3Store(filesystem)
        case "huggingface_hub.hf_file_system":
            from parquet_vec.storage.remote.hugging_face import HubStore

            return HubStore(filesystem)
    return Store(filesystem)


def _local_path(written: str) -> str:
    """Return the path that the rest of a `file://` URL stands for.

    Escapes such as `%20` are decoded, unless only the name as written exists. Many programs just put
    `file://` before a path.
    """
    decoded = _absolute(unquote(written, errors="surrogateescape"))
    literal = _absolute(written)
    for path in (decoded, literal):
        if os.path.exists(path):
            return path
    for path in (decoded, literal):  # a glob does not exist, but the directory before its wildcards may
        if os.path.exists(_FROM_WILDCARD_ON.sub("", path)):
            return path
    return decoded


def _absolute(url_path: str) -> str:
    if not url_path.startswith("/"):
        return os.path.join(os.getcwd(), os.path.expanduser(url_path))
    # On Windows, the slash before a drive belongs to the URL, as in `file:///C:/data`.
    return url_path[1:] if os.path.splitdrive(url_path[1:])[0] else url_path


def _in_arrow(path: str, filesystem: Any) -> tuple[Any, str]:
    """Do what `resolve` does, for a pyarrow filesystem."""
    from pyarrow import fs

    from parquet_vec.storage.remote.arrow_filesystem import ArrowFilesystem

    if type(filesystem) is fs.LocalFileSystem:
        return resolve(path, None, None) if _FILE_URL.match(path) else (None, os.path.expanduser(path))
    if type(getattr(filesystem, "handler", None)) is fs.FSSpecHandler:
        return resolve(path, filesystem.handler.fs, None)
    adapter = _adapters.setdefault(id(filesystem), ArrowFilesystem(filesystem))
    return adapter, path.rpartition("://")[2].rstrip("/") or path
