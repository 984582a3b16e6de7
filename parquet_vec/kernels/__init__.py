"""All compiled code, one module per encoding or operation."""
