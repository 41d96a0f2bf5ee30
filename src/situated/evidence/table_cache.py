"""Tables that are kept in memory, since a grown run has many small files and parsing each is what takes time."""

import polars as pl

_MOST_BYTES = 128 * 2**20


class TableCache:
    """Whole tables, by the checksums of their files. Once it is full, it takes no more."""

    def __init__(self) -> None:
        self._tables: dict[str, pl.DataFrame] = {}
        self._bytes = 0.0

    def __reduce__(self) -> tuple[type["TableCache"], tuple[()]]:
        """Leave the tables behind when evidence is sent to a worker."""
        return TableCache, ()

    @property
    def has_room(self) -> bool:
        return self._bytes < _MOST_BYTES

    def get(self, checksum: str) -> pl.DataFrame | None:
        """Give the table of the file with that checksum, if it is kept."""
        return self._tables.get(checksum)

    def add(self, checksum: str, rows: pl.DataFrame) -> None:
        """Keep a file's table, if there is room."""
        if self.has_room:
            self._tables[checksum] = rows
            self._bytes += rows.estimated_size()
