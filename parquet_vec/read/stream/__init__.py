"""Reads a plan as batches, in flat memory.

A stream is a chain of iterators, each of which draws on the one before it:

1. `iter_wanted_row_groups`, in `read/filter/`, yields a few row groups at a time, already filtered.
2. `FileOrderBlocks` queues those in a `ColumnScan`, and decodes a block of several batches at a time.
3. `read_ahead` has the next block decoded on another thread while the latest is in use.
4. `cut_blocks` slices each block into tables, which `BatchReader` hands to the user.
"""
