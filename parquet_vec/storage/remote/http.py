"""Reads from a web server, through the aiohttp session of fsspec's HTTP filesystem."""

from __future__ import annotations

from typing import Any

from aiohttp import ClientTimeout
from fsspec.implementations.http import get_client

from parquet_vec.storage.remote.async_store import AsyncStore, Response

_STALL_SECONDS = 15  # as in s3fs


class HttpStore(AsyncStore):
    """A web server, where every URL is a file."""

    has_directories = False

    async def _details(self, filesystem: Any, path: str) -> dict[str, Any]:
        return await filesystem._info(path, **_stall_limit(filesystem))

    async def _send(self, filesystem: Any, path: str, byte_range: str) -> Response:
        options = {**filesystem.kwargs, **_stall_limit(filesystem)}
        options["headers"] = {
            **options.get("headers", {}),
            "Range": byte_range,
            "Accept-Encoding": "identity",
        }
        session = await filesystem.set_session()
        response = await session.get(filesystem.encode_url(path), **options)
        response.raise_for_status()
        return Response.of(response)


def _stall_limit(filesystem: Any) -> dict[str, Any]:
    """Return the options that make a request to a silent server time out, unless the user has set some.

    aiohttp's default is only a limit of five minutes on the whole request.
    """
    has_timeout = "timeout" in filesystem.kwargs or "timeout" in filesystem.client_kwargs
    has_own_client = filesystem.get_client is not get_client
    if has_timeout or has_own_client:
        return {}
    return {"timeout": ClientTimeout(total=300, sock_connect=_STALL_SECONDS, sock_read=_STALL_SECONDS)}
