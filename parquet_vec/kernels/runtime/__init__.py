"""What kernels are made with: the decorators, the compiler and its cache, and machine operations."""
