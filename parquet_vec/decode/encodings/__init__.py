"""A reader for each encoding. Each one calls its kernel for a whole table of pages."""
