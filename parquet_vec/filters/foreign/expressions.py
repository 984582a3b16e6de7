"""Replaces the pyarrow expressions in parsed filters with conditions.

This is apart from `arrow_terms.py` so that filters without an expression do not import pyarrow.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from parquet_vec.filters.conditions import ArrowExpression, Condition

if TYPE_CHECKING:
    from parquet_vec.filters.foreign.arrow_terms import TypeOf


def translate_filters(filters: list[list[Any]], type_of: TypeOf) -> tuple[list[list[Condition]], list[Any]]:
    """Return the filters as conditions alone, and the expressions that pyarrow must still apply afterwards.

    An expression is only ever ANDed with other filters, so the first conjunction holds every expression.
    """
    expressions = [item.expression for item in filters[0] if isinstance(item, ArrowExpression)]
    if not expressions:
        return filters, []
    from parquet_vec.filters.foreign.arrow_terms import parse, translate

    conjunctions = [[item for item in items if isinstance(item, Condition)] for items in filters]
    residual_filters = []
    for expression in expressions:
        translation = translate(parse(expression)[0], type_of)
        conjunctions = [ours + theirs for ours in conjunctions for theirs in translation.conjunctions]
        if not translation.is_exact:
            residual_filters.append(expression)
    return conjunctions, residual_filters
