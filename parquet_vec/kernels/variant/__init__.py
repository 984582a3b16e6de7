"""The binary encoding of VARIANT values."""
