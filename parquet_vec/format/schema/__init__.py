"""Logical types and nested fields, and how a footer's schema elements become them.

Start with `types.py`, which defines `DataType`, `Field` and `ColumnDescriptor`. `nesting.py` builds fields
from the footer's flat list of elements, `annotations.py` gives each leaf its type, and `schema.py` looks
fields up by name.

`docs/architecture.md` says how to add a logical type.
"""
