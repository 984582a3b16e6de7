"""Translates the predicates of pyarrow and Polars into our conditions."""
