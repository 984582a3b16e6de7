"""From options and footers to a plan: its files, columns, rows and filters."""
