"""Gives a read the process's memory and threads, in ways that survive Ctrl-C and `fork`.

`pool.py` reuses large arrays, `threads.py` runs jobs, and `resources.py` finds how much memory and how many
CPUs there are. `finalizers.py` cleans up without losing an interrupt, and `forks.py` keeps a forked child
from inheriting a held lock. Calls that differ between operating systems are all in `platform.py`.
"""

from parquet_vec.system.forks import guard_imports

guard_imports()
