"""Compiles kernels, stores their object code, and loads it. Start with `loader.py`."""
