"""How much memory this process may use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress


def usable_memory(root: str = "") -> int:
    """The bytes of the machine's memory, or of its container's limit if that is less."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)])


def _cgroup_limits(root: str) -> Iterator[int]:
    for line in _text(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            mount, name = "/sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        # The groups above ours bind it too. In a container, the mount itself may be our group.
        names = group.rstrip("/").split("/")
        for depth in range(1, len(names) + 1):
            limit = _text(f"{root}{mount}{'/'.join(names[:depth])}/{name}").strip()
            if limit.isdecimal():
                yield int(limit)


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


USABLE_MEMORY = usable_memory()
