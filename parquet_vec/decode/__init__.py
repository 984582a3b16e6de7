"""Decodes the pages of some row groups into leaf vectors. Spans are divided into tasks, which threads run."""
