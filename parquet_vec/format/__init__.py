"""Parses Parquet's metadata: the footer, the schema, the indexes, and what particular writers add.

Start with `trailer.read_footer`, which finds a file's footer, and `footer.Footer`, which it returns. A footer
has two halves. `shared_metadata.py` decodes the schema and the key-value metadata, which many files have in
common. `footer_tables.py` scans the row groups and column chunks into tables for the kernels.

`structs.py` declares the Thrift structs. `thrift.py` decodes them into objects, and `scanning.py` derives the
scanner's rules from the same declarations. `schema/` builds types and fields, `indexes/` reads statistics and
page indexes, and `writers/` knows each writer's additions and faults.
"""
