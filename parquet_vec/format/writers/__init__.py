"""What particular writers add to a file, and what they get wrong."""
