"""The store at one moment, as DuckDB views and as Arrow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ...streams.events.base import Event
from . import segments, tables, views
from .folder import Folder

_open: set["Snapshot"] = set()
"""A relation is lazy, and can outlive the last reference to its snapshot."""


class Snapshot:
    """It never changes, and its files stay on disk until it is closed."""

    def __init__(
        self,
        folder: Folder,
        saved: Mapping[str, Sequence[Path]],
        database: duckdb.DuckDBPyConnection,
    ) -> None:
        self._folder = folder
        self.saved = saved
        # Held because a cursor closes with its database.
        self._database = database
        with ExitStack() as held:
            self.db = held.enter_context(database.cursor())
            self._manifest = held.enter_context(folder.pinned())
            self.gaps = self._manifest.gaps
            self.files = {
                table: [folder.rows_file(segment) for segment in self._manifest.of(table)]
                or [folder.empty_file(table)]
                for table in tables.FIELDS
            }
            self.db.execute(
                views.variables(self.files, self.gaps) + views.saved(saved, "TEMP VIEW")
            )
            self._held = held.pop_all()
        _open.add(self)

    def sql(self, query: str, params: object = None) -> duckdb.DuckDBPyRelation:
        return self.db.sql(query, params=params)

    def raw(
        self, model: type[Event], columns: Sequence[str] | None = None, dictionary: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """Streams every record of one type, repeats too, each partition's in order of offset.

        With `dictionary`, text comes dictionary-encoded, which is quick where it repeats.
        """
        return self._read(tables.name_of(model), columns, dictionary)

    def imported(
        self, columns: Sequence[str] | None = None, dictionary: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """Streams each imported score once, in the order of its import."""
        for rows in self._read(tables.IMPORTED, columns and [*columns, "repeat"], dictionary):
            repeat = rows["repeat"]
            yield (rows.filter(pc.invert(repeat)) if pc.any(repeat).as_py() else rows).drop_columns(
                ["repeat"]
            )

    def count(self, model: type[Event]) -> int:
        """How many rows `raw` would give."""
        return sum(segment.rows for segment in self._manifest.of(tables.name_of(model)))

    def close(self) -> None:
        _open.discard(self)
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(
        self, table: str, columns: Sequence[str] | None, dictionary: bool
    ) -> Iterator[pa.RecordBatch]:
        texts = [field.name for field in tables.schema(table) if field.type == pa.string()]
        own = self._manifest.of(table)
        return segments.read(self._folder, own, columns, texts if dictionary else ())
