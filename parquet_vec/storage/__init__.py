"""Reads byte ranges and lists directories, without knowing anything of the Parquet format.

Start with `source.py`: a `Source` identifies a file, and its `Reader` gives the bytes. `file_objects.py` and
`remote/` have the other kinds of source, and `versions.py` notices a file that changes during a read.
`folders.py` lists directories, and `table_formats.py` recognises those that belong to a table with a log.
"""
