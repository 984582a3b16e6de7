"""Hands vectors to pandas, with the dtypes and the index that a saved frame had."""
