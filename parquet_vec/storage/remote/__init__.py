"""Reads byte ranges from object stores and web servers, through fsspec or pyarrow.

`locations.py` turns a URL into a store and a path. A store makes single requests, with `retries.py` and
`redaction.py` around each. `stores.py` has the store for any filesystem, while `s3.py`, `http.py` and
`hugging_face.py` have those that see the responses' headers. Start with `source.py`, which decides what to
request.
"""
