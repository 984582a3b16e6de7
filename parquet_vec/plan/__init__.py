"""Works out, from the options and the footers alone, what a read will give and which rows it needs.

Start with `Plan` in `plan.py`. Before it, `files/` chooses the files to open. A plan then gets its columns
from `columns/`, its rows from `row_selection.py`, and its filter from `filter_plan.py`. Nothing here decodes
a value.
"""
