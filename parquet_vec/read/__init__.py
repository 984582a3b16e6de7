"""Carries out a plan, as a table or as a stream."""
