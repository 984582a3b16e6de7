"""Reads from S3, through the botocore client of an s3fs filesystem.

The client takes about a millisecond to build a request and to parse its response. So only the first request
to a bucket is built by it, and later ones copy that with another key and range. The client still signs each
copy with its current credentials, and sends it by its own connections. The hooks that the user
has on signing and sending run for every copy.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit
from weakref import WeakKeyDictionary

import botocore.exceptions
from aiobotocore.httpsession import AIOHTTPSession
from botocore.awsrequest import AWSPreparedRequest, AWSRequest, HeadersDict
from multidict import CIMultiDict

from parquet_vec.storage.remote.async_store import AsyncStore, Response
from parquet_vec.storage.remote.statuses import StatusError

_LEFT_TO_THE_CLIENT = range(300, 404)
"""The client follows a bucket to its region, and explains a refusal."""


class _Template(NamedTuple):
    """An unsigned request for an object, less the object's key."""

    url: str
    auth_path: str | None
    headers: dict[str, str]
    context: dict[str, Any]


_templates: WeakKeyDictionary[Any, dict[str, _Template]] = WeakKeyDictionary()
"""For each client, the template of each bucket that it has read from."""
_created: ContextVar[list[_Template]] = ContextVar("created")
"""The requests that the client has made for the call that is under way, each with its key still in it."""


class S3Store(AsyncStore):
    """S3, or a store that speaks its protocol."""

    def small_tree(self, root: str) -> dict[str, Any] | None:
        bucket, _, prefix = root.lstrip("/").partition("/")
        if self.filesystem.version_aware or not bucket:
            return None
        options = {"Bucket": bucket, "Prefix": prefix, **self.filesystem.req_kw}
        page = self.call(root, lambda filesystem: filesystem.call_s3("list_objects_v2", **options))
        objects = {f"{bucket}/{each['Key']}": each for each in page.get("Contents", ())}
        found = {path: {**each, "size": each["Size"], "type": "file"} for path, each in objects.items()}
        return None if page["IsTruncated"] else found

    async def _details(self, filesystem: Any, path: str) -> dict[str, Any]:
        return await filesystem._info(path, refresh=True)

    async def _look_up_by_tail(self, filesystem: Any, path: str, tail_bytes: int) -> dict[str, Any]:
        bucket, key, _ = filesystem.split_path(path)
        if not key or path.endswith("/"):
            return await self._details(filesystem, path)
        try:
            return await super()._look_up_by_tail(filesystem, path, tail_bytes)
        except FileNotFoundError:
            options = {"Bucket": bucket, "Prefix": f"{key}/", "Delimiter": "/", "MaxKeys": 1}
            page = await filesystem._call_s3("list_objects_v2", **options, **filesystem.req_kw)
            if page.get("Contents") or page.get("CommonPrefixes"):
                return {"type": "directory"}
            raise

    async def _send(self, filesystem: Any, path: str, byte_range: str) -> Response:
        bucket, key, version_id = filesystem.split_path(path)
        await filesystem.set_session()
        client = await filesystem.get_s3(bucket)
        if client not in _templates:
            _templates[client] = {}
            client.meta.events.register_first("before-sign.s3.GetObject", _note_request)
        templates = {} if version_id else _templates[client]
        quoted_key = quote(key, safe="/~")
        if bucket in templates:
            response = await _send_copy(client, templates[bucket], quoted_key, byte_range)
            if response is not None:
                return response

        created: list[_Template] = []
        token = _created.set(created)
        try:
            options = {**filesystem.req_kw, **({"VersionId": version_id} if version_id else {})}
            parsed = await filesystem._call_s3(
                "get_object", Bucket=bucket, Key=key, Range=byte_range, **options
            )
        finally:
            _created.reset(token)
        can_send_copies = isinstance(client._endpoint.http_session, AIOHTTPSession)
        if can_send_copies and created and created[-1].url.endswith(f"/{quoted_key}"):
            templates[bucket] = _without_key(created[-1], quoted_key)
        headers = CIMultiDict(parsed["ResponseMetadata"]["HTTPHeaders"])
        return Response(headers, parsed["Body"].read, parsed["Body"].close)


def _note_request(request: AWSRequest, **_: Any) -> None:
    """Keep a request that the client has built for us, before it is signed."""
    created = _created.get(None)
    if created is not None:
        created.append(_Template(request.url, request.auth_path, dict(request.headers), {**request.context}))


def _without_key(request: _Template, quoted_key: str) -> _Template:
    auth_path = request.auth_path and request.auth_path.removesuffix(quoted_key)
    # Only the client itself would verify the checksum that this header asks for.
    headers = {name: value for name, value in request.headers.items() if name != "x-amz-checksum-mode"}
    headers["Host"] = urlsplit(request.url).netloc  # or else the signer works it out twice for each request
    return _Template(request.url.removesuffix(quoted_key), auth_path, headers, request.context)


async def _send_copy(client: Any, template: _Template, quoted_key: str, byte_range: str) -> Response | None:
    """Send a template's request for another key and range. Return None if the client must deal with it."""
    request = AWSRequest(
        method="GET",
        url=template.url + quoted_key,
        auth_path=template.auth_path and template.auth_path + quoted_key,
        headers={**template.headers, "Range": byte_range},
    )
    request.context.update(template.context)
    # The public way to the signer is the `request-created` event. It would repeat the hooks whose headers the
    # template has already, and takes a quarter longer. `test_connections.py` pins the private names here.
    await client._request_signer.sign("GetObject", request)
    if not request.url.startswith(template.url):  # a hook has sent it to another host
        return None
    prepared = AWSPreparedRequest("GET", request.url, HeadersDict(request.headers.items()), None, True)
    hook_results = await client.meta.events.emit("before-send.s3.GetObject", request=prepared)
    if any(answer is not None for _, answer in hook_results):  # a hook answers in the store's place
        return None
    try:
        response = (await client._endpoint.http_session.send(prepared)).raw
    except botocore.exceptions.ConnectionError:
        return None
    if response.status < 300:
        return Response.of(response)
    await response.read()  # so that the connection can be used again
    if response.status in _LEFT_TO_THE_CLIENT:
        return None
    failure = StatusError(response.status, response.headers)
    if response.status == 404:
        raise FileNotFoundError from failure
    raise failure
