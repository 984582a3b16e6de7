"""Hands vectors to Arrow, and takes Arrow's schemas."""
