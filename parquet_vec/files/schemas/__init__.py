"""Makes one schema from the schemas of many files.

Start with `union.py`, which finds a type that holds a column's values from every file. `conforming.py` then
fits each file's field to that type, and `hints.py` merges the files' embedded metadata.
"""
