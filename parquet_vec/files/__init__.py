"""Finds the files of a source, and reads their footers."""
