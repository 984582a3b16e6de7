"""Makes partition columns of the `name=value` directories in files' paths.

`paths.py` parses the paths into text, and `partition_columns.py` gives that text a type.
"""
