"""Kernels that select, number, shuffle and copy rows."""
