"""Filters that may hold `pyarrow.compute` expressions. pyarrow is imported only if they do."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from parquet_vec.filters.conditions import ArrowExpression, Condition

if TYPE_CHECKING:
    from parquet_vec.filters.foreign.arrow_terms import TypeOf


def translate_filters(filters: list[list[Any]], type_of: TypeOf) -> tuple[list[list[Condition]], list[Any]]:
    """Parsed filters as conditions alone, and the expressions that must then sift the rows of those.

    An expression is only ever ANDed with other filters, so every conjunction has it.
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
        residual_filters += [] if translation.is_exact else [expression]
    return conjunctions, residual_filters
