"""Turns the `filters` option into tests of columns, which skip row groups and pages and then pick rows.

Start with `predicate.py`. A filter goes through these steps:

1. `conditions.py` checks the option's shape and gives `Condition`s, before any file is opened. `foreign/`
   makes conditions from the expressions of pyarrow and Polars.
2. `predicate.bind` turns a condition into a `Predicate` for its column's type. `literals.py` converts the
   user's value to the column's units, and `domains.py` finds the nearest value that the type can hold.
   `text_partitions.py` binds conditions on partition values that are text.
3. `pruning.py` asks the predicate which row groups and pages may hold a match. `rounds.py` batches its reads
   of remote bloom filters.
4. `Predicate.evaluate` tests the decoded values, with a test from `evaluation.py`.

`docs/architecture.md` says how to add an operator.
"""
