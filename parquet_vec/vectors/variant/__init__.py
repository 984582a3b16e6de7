"""Decodes VARIANT columns. A read returns one as a struct, which is decoded only when it is used.

Start with `shredding.py`, which opens the stored groups. `values.py` builds Python objects from them, with
`decoder.py` for the encoded values. `extract.py` builds a typed vector from a single path, which `paths.py`
parses, and `casts.py` converts what it finds.
"""
