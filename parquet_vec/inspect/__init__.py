"""Views of a file's metadata, sizes, pages and damage."""
