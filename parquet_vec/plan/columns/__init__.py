"""Works out the result's columns, and where each file stores them.

Start with `Projection` in `projection.py`, which makes a `ResultColumn` for each name. `declared_schema.py`
applies the `schema` option, and `leaf_options.py` applies the options that change single leaves.
`numbered_column.py` has the columns that follow from the rows' numbers.
"""
