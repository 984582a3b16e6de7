"""What kernels are written with: the decorators, tables of rows, faults and machine operations."""
