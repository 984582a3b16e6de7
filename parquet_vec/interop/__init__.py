"""Hands vectors over to Arrow, pandas, Polars and NumPy.

Start with `arrow/`, which `to_polars.py` builds on. `pandas/` makes DataFrames, mostly without Arrow, and
`table_array.py` makes one NumPy matrix of a table.
"""
