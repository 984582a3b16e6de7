"""Delta Lake and Iceberg tables as sources. Their own libraries read the logs, and we read the data.

`delta.py` and `iceberg.py` each describe a table as a `LakeTable` (`table.py`), and nothing else knows which
format it has. `listing.py` makes a dataset's listing of one.
"""
