"""The Snappy decoder, which is the one codec that we write ourselves. Start with `decoder.py`."""
