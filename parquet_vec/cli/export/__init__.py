"""Prints batches as CSV or JSON Lines."""
