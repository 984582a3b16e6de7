"""Reads byte ranges from object stores and web servers, through fsspec or pyarrow.

`locations.py` turns a URL into a filesystem and a path, and `stores.py` makes single requests to that
filesystem, with `retries.py` and `redaction.py` around each. Start with `source.py`, which decides what to
request.
"""
