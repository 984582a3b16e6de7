"""Joins, compares and copies vectors."""
