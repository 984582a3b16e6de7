"""Kernels for byte strings: their views, their validation and their copies."""
