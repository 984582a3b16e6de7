"""Chooses the files that a read must open.

Start with `FileChoice` in `file_choice.py`. `directory_filter.py` rules files out by their partition values,
and `partition_checks.py` refuses files that contradict those values.
"""
