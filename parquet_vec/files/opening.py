"""Reads footers: of one file, or of those that a read needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from parquet_vec.decode.row_groups import File
from parquet_vec.encryption.keys import Decryption
from parquet_vec.errors import Limits
from parquet_vec.files.listing import Listing
from parquet_vec.format.footer import Excerpt, Footer
from parquet_vec.format.trailer import read_footer
from parquet_vec.options import ReadOptions
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import BufferSource, Reader, Source

FOOTERS_IN_FLIGHT = 32
_REMOTE_TAIL, _LOCAL_TAIL = 512 << 10, 4 << 10
_SMALL_FILE = 64 << 10
_MOST_BYTES_HELD = 16 << 20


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
    """Read a footer. A file of at most `whole` bytes is read whole, and kept."""
    size = source.size
    start = _tail_start(source) if source.is_remote or size > whole else 0
    tail = reader.read(start, size - start, stats) if size else b""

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
    reader.check_unchanged()
    is_held = len(tail) == size <= whole
    return File(source, footer, BufferSource(tail, source.name, counts_reads=False) if is_held else source)


def open_excerpt(source: Source, excerpt: Excerpt, options: ReadOptions, stats: ReadStats) -> Footer | None:
    """Return an excerpt's footer, or None if the options have other keys than it was made with."""
    if excerpt.seal is None and options.decryption is None:
        return excerpt.footer(source.name, options.limits)
    if excerpt.seal is None or options.decryption is None:
        return None
    from parquet_vec.encryption.footer import open_sealed_excerpt

    return open_sealed_excerpt(excerpt, options.decryption, source, options.limits, stats)


def _tail_start(source: Source) -> int:
    return max(source.size - (_REMOTE_TAIL if source.is_remote else _LOCAL_TAIL), 0)


class Opener:
    """Opens each file of one read once. A small file's bytes come with its footer, and are held."""

    def __init__(
        self, listing: Listing, options: ReadOptions, stats: ReadStats, is_for_reading: bool
    ) -> None:
        self._options, self._stats, self._is_for_reading = options, stats, is_for_reading
        own = listing.options
        is_alike = options is own or (options.limits == own.limits and options.decryption is own.decryption)
        self._kept = listing.opened if is_alike else {}
        self._small_file = _SMALL_FILE if len(listing.found) > 1 else 0
        self._latest: Footer | None = None
        self._held_bytes = 0
        self.files: dict[Source, File] = {}
        """Those that have been opened, even if a later one has failed."""

    def open(self, sources: Sequence[Source]) -> list[File]:
        """The files. One whose footer the listing has kept raises if it has changed."""
        files, kept, opened = self.files, self._kept, []
        tails: dict[Source, object] = {}
        for position, source in enumerate(sources):
            if (file := files.get(source)) is None:
                if file := kept.get(source):
                    source.check_version()
                else:
                    if source.is_remote and source not in tails:
                        tails = self._prefetch(sources[position : position + FOOTERS_IN_FLIGHT])
                    file = self._read(source)
                files[source] = file
            opened.append(file)
        return opened

    def _prefetch(self, sources: Sequence[Source]) -> dict[Source, object]:
        """Request the tails of remote files. They last for as long as the result does."""
        readers = {own: own.open() for own in sources if own.is_remote and own not in self._kept}
        return {
            own: (reader, reader.prefetch([(_tail_start(own), own.size)], self._stats))
            for own, reader in readers.items()
            if own not in self.files
        }

    def _read(self, source: Source) -> File:
        whole = _REMOTE_TAIL if source.is_remote else self._small_file
        whole = 0 if self._held_bytes > _MOST_BYTES_HELD else whole
        limits, keys = self._options.limits, self._options.decryption
        file = open_file(
            source, source.open(), limits, self._stats, self._is_for_reading, whole, self._latest, keys
        )
        is_held = file.pages is not source
        self._latest, self._kept[source] = file.footer, File(source, file.footer, source) if is_held else file
        self._held_bytes += source.size * is_held
        return file

    def release(self, sources: Iterable[Source]) -> None:
        """Let go of the bytes of files that the read is done with."""
        for source in sources:
            if (file := self.files.pop(source, None)) and file.pages is not source:
                self._held_bytes -= source.size
