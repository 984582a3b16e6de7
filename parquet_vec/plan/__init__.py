"""What a read will produce, and from which rows, worked out from the footers alone."""
