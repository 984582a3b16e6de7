"""What particular writers add to a file, and what they get wrong.

Start with `arrow_hints.py`, which refines a file's fields by its key-value metadata. It reads the embedded
Arrow schema with `arrow_schema.py`, and calls on `geo_hints.py` and `spark_hints.py`. `julian.py` converts
Spark's old calendar, and `pandas_index.py` parses a saved index. `faulty_writers.py` lists the writers whose
statistics are wrong.
"""
