"""Makes one schema of the schemas of many files."""
