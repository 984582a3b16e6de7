"""Translates the predicates of pyarrow and Polars into our conditions.

Start with `translation.py`, which defines the result and the rule that it keeps. `arrow_terms.py` and
`polars_terms.py` each walk one library's expressions. `expressions.py` finds the pyarrow expressions in the
`filters` option.
"""
