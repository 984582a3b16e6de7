"""All compiled code, one module per encoding or operation."""


def cache_anchor() -> None:
    """Numba picks a cache folder by a function's file. All kernels go by this one, and so share a folder."""
