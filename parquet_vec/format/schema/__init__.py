"""Logical types and nested fields, and how a footer's schema elements become them.

Start with `types.py`, which defines `DataType`, `Field` and `ColumnDescriptor`. `nesting.py` builds fields
from the footer's flat list of elements, `annotations.py` gives each leaf its type, and `schema.py` looks
fields up by name.

To add a logical type:

1. Declare its member of the `LogicalType` union in `format/structs.py`.
2. Map that to a `DataType` in `annotations._from_logical_type`, and say in `annotations._suits` which
   physical types may store it. If an existing kind has the same values, as `string` has for ENUM, that is
   all.
3. If it only gives a meaning to bytes or a struct, as GEOMETRY and VARIANT do, give it an `Extension`. The
   read path then needs no case for it.
4. Otherwise add a `Kind` in `types.py`, with its spellings there and in `type_names.py`. Then give it a
   memory layout in `vectors/layout.py`, Python values in `vectors/convert/python_values.py`, and an Arrow
   type in `interop/arrow/types.py` and `given_schema.py`. Filters need its literals in `filters/literals.py`,
   and prune by it only once `format/indexes/stored_values.py` knows its order.

UUID is a short model: search for `"uuid"`.
"""
