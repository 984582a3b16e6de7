"""VARIANT columns: their Python values, and typed vectors from paths into them."""
