"""Turns vectors into Python objects, NumPy arrays, tensors and previews.

Start with `python_values.py`, which has a case for every type. `numpy_values.py`, `tensors.py` and
`display.py` build on it. `exact_values.py` goes the other way, from text and numbers to vectors.
"""
