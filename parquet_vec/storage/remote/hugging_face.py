"""Reads from the Hugging Face Hub, with the session and the token of its filesystem.

That filesystem looks a file up by listing its whole directory, and does so whenever it opens one. So each
directory is listed once for a read, and versions are checked in the responses that bring the bytes.
"""

from __future__ import annotations

from typing import Any

from huggingface_hub import constants, hf_hub_url
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

from parquet_vec.storage.remote.stores import Answer, Store, Version, object_size, one_at_a_time


class HubStore(Store):
    """The repositories of the Hub."""

    def look_up(self, path: str) -> dict[str, Any]:
        def request(filesystem: Any) -> dict[str, Any]:
            with one_at_a_time():  # the first look-up in a directory lists it for all the others
                return filesystem.info(path)

        return self.call(path, request)

    def look_up_again(self, path: str) -> dict[str, Any]:
        return self.call(path, lambda filesystem: filesystem.info(path, refresh=True, expand_info=True))

    def is_bookkeeping(self, path: str) -> bool:
        """Return whether a path is a repository's card, which nearly every one has beside its data."""
        return path.endswith("/README.md") and self.filesystem.resolve_path(path).path == "README.md"

    def _get(self, filesystem: Any, path: str, start: int, stop: int) -> Answer:
        wanted = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        response = get_session().get(
            _url_of(filesystem, path),
            headers={**build_hf_headers(token=filesystem.token), **wanted},
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        )
        hf_raise_for_status(response)
        size = object_size(response.headers.get("Content-Range"), len(response.content), start, stop)
        # The Hub states a large file's hash as it redirects to a cache, and caches differ in their ETags.
        hub_headers = [*response.history, response][0].headers
        tag = hub_headers.get("X-Linked-Etag") or response.headers.get("ETag")
        return Answer(response.content, Version.of(size, {"ETag": tag}))


def _url_of(filesystem: Any, path: str) -> str:
    with one_at_a_time():  # the first call asks whether the repository exists
        resolved = filesystem.resolve_path(path)
        if not hasattr(resolved, "repo_id"):  # a bucket
            return filesystem.url(path)
    # `filesystem.url` would search the directory's listing for each request.
    return hf_hub_url(
        resolved.repo_id,
        resolved.path_in_repo,
        repo_type=resolved.repo_type,
        revision=resolved.revision,
        endpoint=filesystem.endpoint,
    )
