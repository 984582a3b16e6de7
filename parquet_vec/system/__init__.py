"""What the process offers a read: memory, threads, finalizers and the platform's calls."""
