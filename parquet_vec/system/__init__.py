"""What the process offers a read: memory, threads and finalizers."""
