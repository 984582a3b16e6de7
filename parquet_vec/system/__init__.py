"""What the process offers a read: memory, threads, finalizers and the platform's calls."""

from parquet_vec.system.forks import guard_imports

guard_imports()
