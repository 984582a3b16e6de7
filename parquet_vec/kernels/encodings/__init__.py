"""One decoder for each of the format's encodings."""
