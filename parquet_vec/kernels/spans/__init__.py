"""Works on tables of spans, before any task runs.

`listing.py` makes a span of each chunk, and `cutting.py` cuts large ones at their pages. `steps.py` chooses
the spans that are decoded next, and `scheduling.py` divides those among tasks.
"""
