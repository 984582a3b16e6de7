"""Carries out a plan, as a table or as a stream.

Every read has two stages. It first narrows the plan's row groups to the rows that are wanted and that match
(`filter/`). It then decodes the result's columns for only those rows (`columns/`). A table (`table.py`) does
each stage once, for all its row groups. A stream (`stream/`) does them in turn for a few row groups at a
time, and `random/` reads rows in an order other than that of the files.
"""
