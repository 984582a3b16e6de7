"""Hands vectors to pandas, with the dtypes and the index that a saved frame had.

Start with `to_pandas.py`. `metadata.py` reads what pandas saved about the frame, `arrays.py` converts each
column, and `versions.py` holds what differs between versions of pandas.
"""
