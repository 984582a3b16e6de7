"""Runs the tasks of a read without the GIL.

`threads.py` draws the tasks, and `driver.py` lists the steps of one. `state.py` has the rows that they share
with Python, and the requests by which a step asks Python for what only Python can do.
"""
