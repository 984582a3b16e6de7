"""Chooses the files that a read must open."""
