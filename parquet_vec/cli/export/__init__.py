"""Prints batches as CSV or JSON Lines.

Start with `lines.py`. `cells.py` prints each column with Arrow and NumPy, and `joining.py` joins the cells
into lines with one kernel. Special values go through `values.py` and `formats.py`, one at a time.

The writers of arro3-io are not used: they take twice as long, and print NaN or an empty string as they print
a null. Those of Polars and pyarrow would make an optional library necessary.
"""
