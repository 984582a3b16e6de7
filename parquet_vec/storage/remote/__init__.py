"""Byte ranges from object stores and web servers."""
