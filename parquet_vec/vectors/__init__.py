"""The column vectors that a read returns, and what can be done with them.

Start with `base.py`, which defines `ColumnVector`. Its subclasses are in `fixed.py` (numbers and other
fixed-width values), `binary.py` (text and bytes), `dictionary.py` and `nested.py`. `layout.py` says which
class holds each type. `convert/` makes Python objects and NumPy arrays, `operations/` joins and copies
vectors, and `variant/` decodes VARIANT values.
"""
