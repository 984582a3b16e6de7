"""What happens to decoded values: conversions, casts, dictionary codes and the assembly of nested columns."""
