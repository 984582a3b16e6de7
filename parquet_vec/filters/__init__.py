"""Turns the `filters` option into tests of columns, which skip row groups and pages and then pick rows.

Start with `predicate.py`. A filter goes through these steps:

1. `conditions.py` checks the option's shape and gives `Condition`s, before any file is opened. `foreign/`
   makes conditions from the expressions of pyarrow and Polars.
2. `predicate.bind` turns a condition into a `Predicate` for its column's type. `literals.py` converts the
   user's value to the column's units, and `domains.py` finds the nearest value that the type can hold.
   `text_partitions.py` binds conditions on partition values that are text.
3. `pruning.py` asks the predicate which row groups and pages may hold a match. `rounds.py` batches its reads
   of remote bloom filters.
4. `Predicate.evaluate` tests the decoded values, with a function from `evaluation.py`.

To add an operator:

1. List it in `conditions.OPERATORS`, and check its value in `conditions._condition`. If a null can pass it,
   say so in `Condition.matches_null`.
2. Subclass `Predicate`, and return the subclass from `predicate._test_of_values`. Its `may_match_between` may
   always return True, which prunes nothing.
3. Handle or refuse it in `text_partitions._ByValue`, which compares values without a bound predicate.
4. If they should have it too, teach it to `--where` in `cli/conditions.py`, and to the translators in
   `foreign/`.
"""
