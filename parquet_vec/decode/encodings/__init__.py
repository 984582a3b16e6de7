"""A reader for each encoding. The vectorized layer uses them to decode one page at a time."""
