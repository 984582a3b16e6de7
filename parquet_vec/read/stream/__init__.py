"""Reads a plan as batches, in flat memory."""
