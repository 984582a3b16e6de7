"""Reads the footer of one file, or the footers of all the files that a read needs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from parquet_vec.decode.row_groups import File
from parquet_vec.errors import Limits
from parquet_vec.files.listing import Listing
from parquet_vec.format.footer import Excerpt, Footer
from parquet_vec.format.trailer import read_footer
from parquet_vec.kernels.files import tail_size
from parquet_vec.options import ReadOptions
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import REMOTE_TAIL_BYTES, BufferSource, Reader, Source

if TYPE_CHECKING:
    from parquet_vec.encryption.keys import Decryption

FOOTERS_IN_FLIGHT = 32
_REMOTE_TAILS_AHEAD = 100
_SMALL_FILE = 64 << 10  # among many local files, one this small is read whole, to save opening it again
_MOST_BYTES_HELD = 16 << 20  # for all the files that one read has read whole
_MOST_REMOTE_BYTES_HELD = 64 << 20


def open_file(
    source: Source,
    reader: Reader,
    limits: Limits,
    stats: ReadStats,
    is_for_reading: bool = False,
    whole: int = 0,
    like: Footer | None = None,
    decryption: Decryption | None = None,
) -> File:
    """Read a file's footer. A file of at most `whole` bytes is read whole, and its bytes are kept.

    `like` is the footer of another file, whose schema is shared if this file has the same one.
    """
    size = source.size
    checked_tail = reader.take_tail(stats)
    tail = checked_tail or _read_tail(source, reader, whole, stats)

    def read(offset: int, length: int) -> bytes:
        missing = size - len(tail) - offset
        if missing <= 0:
            return tail[-missing : length - missing]
        return reader.read(offset, min(missing, length), stats) + tail[: max(length - missing, 0)]

    decrypt = None
    if decryption is not None:
        from parquet_vec.encryption.footer import open_footer

        decrypt = partial(open_footer, decryption, source)
    footer = read_footer(source.name, size, read, limits, is_for_reading, like, decrypt)
    if not checked_tail or footer.start < size - len(tail):
        reader.check_unchanged()
    if size <= whole and len(tail) == size:
        return File(source, footer, BufferSource(tail, source.name, counts_reads=False))
    return File(source, footer, source)


def open_excerpt(source: Source, excerpt: Excerpt, options: ReadOptions, stats: ReadStats) -> Footer | None:
    """Return an excerpt's footer, or None if the options' decryption is not what it was made with."""
    if excerpt.seal is None and options.decryption is None:
        return excerpt.footer(source.name, options.limits)
    if excerpt.seal is None or options.decryption is None:
        return None
    from parquet_vec.encryption.footer import open_sealed_excerpt

    return open_sealed_excerpt(excerpt, options.decryption, source, options.limits, stats)


def _read_tail(source: Source, reader: Reader, whole: int, stats: ReadStats) -> bytes:
    start = _tail_start(source, whole)
    return reader.read(start, source.size - start, stats) if source.size else b""


def _tail_start(source: Source, whole: int = 0) -> int:
    if source.is_remote:
        return max(source.size - REMOTE_TAIL_BYTES, 0)
    return source.size - tail_size(source.size, whole)


class Opener:
    """Opens each file of one read once. A small file is read whole with its footer, and held in memory."""

    def __init__(
        self, listing: Listing, options: ReadOptions, stats: ReadStats, is_for_reading: bool
    ) -> None:
        self._options = options
        self._stats = stats
        self._is_for_reading = is_for_reading
        # The listing's footers serve only reads that have the same limits and the same decryption.
        listed = listing.options
        is_alike = options is listed or (
            options.limits == listed.limits and options.decryption is listed.decryption
        )
        self._kept = listing.opened if is_alike else {}
        self._small_file = _SMALL_FILE if len(listing.found) > 1 else 0
        self._latest: Footer | None = None
        self._held_bytes = 0
        self.files: dict[Source, File] = {}
        """The files that have been opened. They stay here even if a later file fails to open."""

    def open(self, sources: Sequence[Source]) -> list[File]:
        """Return the opened files. A file whose footer the listing has kept raises if it has changed."""
        opened = []
        tails: dict[Source, object] = {}
        requested = 0
        for position, source in enumerate(sources):
            file = self.files.get(source)
            if file is None:
                file = self._kept.get(source)
                if file is not None:
                    source.check_version()
                else:
                    if source.is_remote:
                        stop = position + _REMOTE_TAILS_AHEAD
                        tails.update(self._prefetch(sources[max(position, requested) : stop]))
                        requested = stop
                    file = self._read(source)
                    tails.pop(source, None)
                self.files[source] = file
            opened.append(file)
        return opened

    def _prefetch(self, sources: Sequence[Source]) -> Iterator[tuple[Source, object]]:
        """Request the tails of the unopened remote files. Yield each with the object that keeps its bytes."""
        for source in sources:
            if source.is_remote and source not in self._kept and source not in self.files:
                reader = source.open()
                yield source, (reader, reader.prefetch([(_tail_start(source), source.size)], self._stats))

    def reader_of(self, source: Source) -> Reader:
        """Return a reader for a file whose footer is needed next."""
        if self._is_for_reading:  # a footer alone is not worth loading a kernel
            source.open_ahead(self._whole(source))
        return source.open()

    def _whole(self, source: Source) -> int:
        """Return the size up to which a file is read whole."""
        if source.is_remote:
            return REMOTE_TAIL_BYTES if self._held_bytes <= _MOST_REMOTE_BYTES_HELD else 0
        return self._small_file if self._held_bytes <= _MOST_BYTES_HELD else 0

    def _read(self, source: Source) -> File:
        file = open_file(
            source,
            self.reader_of(source),
            self._options.limits,
            self._stats,
            self._is_for_reading,
            self._whole(source),
            like=self._latest,
            decryption=self._options.decryption,
        )
        self._latest = file.footer
        if file.pages is source:
            self._kept[source] = file
        else:  # this read holds the file's bytes, and the listing keeps only its footer
            self._kept[source] = File(source, file.footer, source)
            self._held_bytes += source.size
        return file

    def release(self, sources: Iterable[Source]) -> None:
        """Let go of the bytes of files that the read is done with."""
        for source in sources:
            file = self.files.pop(source, None)
            if file is not None and file.pages is not source:
                self._held_bytes -= source.size
