"""Delta Lake and Iceberg tables, and the commits to them that their Python libraries cannot write."""
