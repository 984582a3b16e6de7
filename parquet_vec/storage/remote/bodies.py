"""Receives the body of an aiohttp response in its place.

aiohttp takes a body in small chunks, and copies each twice while it holds the GIL. So once the headers of a
long response are in, the connection is lent to a protocol that lets the system write into the final buffer.
"""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from parquet_vec.storage.remote.stores import Bytes
from parquet_vec.system import pool


def plain_length(headers: Mapping[str, str]) -> int | None:
    """Return the size of a response's body, unless that is unstated or the body is sent in another form."""
    length = headers.get("Content-Length", "")
    is_plain = (
        headers.get("Content-Encoding", "identity") == "identity" and "Transfer-Encoding" not in headers
    )
    return int(length) if is_plain and length.isdecimal() else None


async def receive(response: Any) -> Bytes:
    """Return a response's body."""
    length = plain_length(response.headers)
    if length is None or length < pool.SMALLEST_POOLED:
        return await response.read()
    body = pool.empty(length).data
    rest = body
    while chunk := response.content.read_nowait():  # what came with the headers
        rest[: len(chunk)] = chunk
        rest = rest[len(chunk) :]
    if rest:
        await _Receiver(response, rest).fill()
    return body


class _Receiver(asyncio.BufferedProtocol):
    """Stands in for aiohttp's protocol until a buffer is full. Time-outs and failures are still aiohttp's."""

    def __init__(self, response: Any, target: memoryview) -> None:
        self._content = response.content
        self._connection = response.connection
        self._rest = target

    async def fill(self) -> None:
        """Wait until the buffer is full, or raise."""
        self._transport = self._connection and self._connection.transport
        if self._transport:
            self._owner = self._connection.protocol
            self._transport.set_protocol(self)
        await self._content.read()
        if self._rest:
            raise ConnectionError("the connection was closed in the middle of a response")

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._rest

    def buffer_updated(self, nbytes: int) -> None:
        self._rest = self._rest[nbytes:]
        if self._rest:
            self._owner.start_timeout()
        else:
            self._transport.set_protocol(self._owner)
            self._content.feed_eof()  # this returns the connection to its pool

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.connection_lost(exc)
