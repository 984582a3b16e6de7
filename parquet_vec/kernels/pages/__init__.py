"""The steps that a task takes for each page, other than decompressing and decoding it."""
