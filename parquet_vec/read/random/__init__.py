"""Reads rows in an order other than that of the files, for the loader and for permuted `rows`."""
