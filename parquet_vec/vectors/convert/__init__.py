"""Turns vectors into Python objects, NumPy arrays, tensors and previews."""
