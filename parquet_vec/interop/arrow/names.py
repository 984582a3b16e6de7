"""The flags and the metadata keys of a field in Arrow's C data interface.

They are apart from `types.py` so that `given_schema.py` can use them without importing nanoarrow.
"""

ORDERED, NULLABLE, KEYS_SORTED = 1, 2, 4
EXTENSION_NAME, EXTENSION_METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
FIELD_ID = b"PARQUET:field_id"
