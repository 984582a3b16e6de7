"""Joins vectors and copies their rows.

Start with `combine.py`, which concatenates and rebuilds vectors of any type. `runs.py` and `picking.py` copy
chosen rows, and `repack.py` drops the text that no row uses.
"""
