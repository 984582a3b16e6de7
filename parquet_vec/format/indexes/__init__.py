"""Reads statistics, page indexes and bloom filters, which let a read skip row groups and pages.

Start with `statistics.py`, which decides whether a leaf's bounds can be trusted. `stored_values.py` decodes
the bounds. `chunk_summaries.py` and `column_index.py` turn them into `Summaries` of chunks and of pages,
which `filters/pruning.py` compares with a predicate. `offset_index.py` locates pages, and `bloom_filter.py`
looks values up.

A statistic that may be wrong is ignored. The read then skips less, but it loses no row.
"""
