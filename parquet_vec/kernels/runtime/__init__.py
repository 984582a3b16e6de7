"""What kernels are made with: the decorators, the compiler, stored objects, and machine operations."""
