"""A small file of trips, and a file object that gives it a little at a time."""

import io
import threading

from tests.support.writers import write

COLUMNS = {"id": list(range(10)), "city": ["Oslo", None] * 5, "fare": [row / 2 for row in range(10)]}
DATA = write(COLUMNS, row_group_size=4, max_rows_per_page=2)


class Trickle(io.RawIOBase):
    """A raw stream, which may return fewer bytes than asked for."""

    def __init__(self, data):
        self.inner = io.BytesIO(data)
        self.seek, self.tell, self.threads = self.inner.seek, self.inner.tell, set()

    def readinto(self, target):
        self.threads.add(threading.get_ident())
        return self.inner.readinto(memoryview(target)[:1000])
