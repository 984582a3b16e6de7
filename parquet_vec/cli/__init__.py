"""The `parquet-vec` command. Only this package imports click and rich.

Start with `main.py`, which lists the commands. They are in `describe.py`, `rows.py`, `check.py` and
`warmup.py`. `arguments.py` and `conditions.py` parse what they take, and `output.py` and `export/` print.
"""
