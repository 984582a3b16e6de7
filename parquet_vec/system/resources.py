"""Finds how much memory, and how many CPUs, this process may use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from parquet_vec.system.platform import allowed_cpus, machine_memory


def usable_memory(root: str = "") -> int:
    """Return the bytes of the machine's memory, or of its container's limit if that is less."""
    limits = _settings(root, "memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min([machine_memory(), *(limit for (limit,) in limits)])


def usable_cpus(root: str = "") -> int:
    """Return the number of CPUs that this process may use, by its affinity and its container's quota."""
    return min([allowed_cpus(), *_cpu_quotas(root)])


@cache
def _cpu_quotas(root: str) -> list[int]:
    shares = _settings(root, "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return [-(-quota // period) for quota, period in shares]


def _settings(root: str, controller: str, names: list[str], v1_names: list[str]) -> Iterator[list[int]]:
    """Yield the numbers in a controller's files, for each control group that limits this process.

    `names` are the files in version 2 of Linux's control groups, and `v1_names` are those in version 1.
    """
    for line in _text(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            mount = f"{root}/sys/fs/cgroup"
            files = names
        elif controller in controllers.split(","):
            mount = f"{root}/sys/fs/cgroup/{controller}"
            files = v1_names
        else:
            continue
        # The groups above ours bind it too. In a container, the mount itself may be our group.
        steps = group.rstrip("/").split("/")
        for depth in range(1, len(steps) + 1):
            directory = mount + "/".join(steps[:depth])
            words = " ".join(_text(f"{directory}/{name}") for name in files).split()
            if len(words) >= len(files) and all(word.isdecimal() for word in words):
                yield list(map(int, words))


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


USABLE_MEMORY = usable_memory()
