"""Hands vectors to Arrow, and converts Arrow's schemas to ours.

Start with `types.py`, which chooses each field's Arrow type, and `arrays.py`, which builds the arrays.
`capsules.py` exports them to any consumer, and `to_arrow.py` to pyarrow. `requested_schema.py` serves a
consumer that asks for certain types, and `given_schema.py` reads the `schema` option.
"""
