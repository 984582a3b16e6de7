"""Finds the files of a source, reads their footers, and works out what columns they have together.

Start with `discovery.py`, which turns a path, glob or buffer into `FoundFiles`, with `walk.py` listing the
directories. A `Listing` keeps those for a dataset. `opening.py` reads the footers that one read needs, and a
`FileSet` hands the opened files to planning. `hive/` makes columns of `name=value` directories, and
`schemas/` reconciles files whose schemas differ.
"""
