"""Hive partitions: `key=value` directories, and the columns that they give."""
