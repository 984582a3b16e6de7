"""All compiled code. `tables.py` declares the rows that kernels share, and `tasks/` runs them in order."""
