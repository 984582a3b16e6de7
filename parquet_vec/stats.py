"""Counts the work that a read does."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class ReadStats:
    """True counts of one read's work."""

    bytes_read: int = 0
    """Bytes taken from the source, footers and indexes included."""
    read_calls: int = 0
    """Reads of a file or buffer; requests to a remote store."""
    pages_decoded: int = 0
    """Data pages decoded."""
    row_groups_skipped: int = 0
    """Row groups that filters or `rows` ruled out without decoding a data page."""
    bytes_allocated: int = 0
    """Array memory allocated, for results and for scratch."""
    bytes_hashed: int = 0
    """Bytes of values hashed to merge dictionaries."""
    dictionary_merges: int = 0
    """Dictionaries remapped into a merged one."""

    def take_from(self, other: ReadStats) -> None:
        """Add another's counts to these, and reset them.

        Each task counts by itself, so threads share nothing.
        """
        self.bytes_read += other.bytes_read
        self.read_calls += other.read_calls
        self.pages_decoded += other.pages_decoded
        self.row_groups_skipped += other.row_groups_skipped
        self.bytes_allocated += other.bytes_allocated
        self.bytes_hashed += other.bytes_hashed
        self.dictionary_merges += other.dictionary_merges
        other.__init__()  # type: ignore[misc]
