"""Decodes the result's columns across row groups and files."""
