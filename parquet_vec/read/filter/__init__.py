"""Narrows row groups to the rows that match a read's filters."""
