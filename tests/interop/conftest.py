import polars as pl

from tests.support.versions import has

if not has("polars", (1, 32)):
    pl.enable_string_cache()  # or it compares no categoricals of different frames
