"""Readers for score files from other systems.

An importer is a module like `langfuse`, listed in `_IMPORTERS`. It says which columns are which;
formats, numbers, times and scales are read for it.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from ...streams.errors import BadInput
from ...streams.settings import Settings
from . import langfuse, phoenix, plain
from .files import open_table
from .options import ScoreOptions
from .reviews import Reviews
from .table import Chunk, Table

__all__ = ["ScoreOptions", "open_table", "read_scores"]


class Importer(Protocol):
    @property
    def NAMES(self) -> Mapping[str, Sequence[str]]: ...  # noqa: N802

    def matches(self, table: Table) -> bool: ...

    def chunks(self, table: Table, options: ScoreOptions) -> Iterator[Chunk]: ...


_IMPORTERS: tuple[Importer, ...] = (langfuse, phoenix, plain)


def read_scores(
    path: Path | str, options: ScoreOptions | None = None, settings: Settings | None = None
) -> Iterator[pa.RecordBatch]:
    """Streams the scores in the file's order, in the shape of `schema(Review)`.

    Each is on its signal's scale, and `offset` is its row. Raises `BadInput`, maybe part way.
    """
    path, options = Path(path), options or ScoreOptions()
    known = [name for each in _IMPORTERS for own in each.NAMES.values() for name in own]
    table = open_table(path, [*known, *options.columns.values()])
    importer = next(each for each in _IMPORTERS if each.matches(table))
    reviews = Reviews(path, options, settings or Settings())
    batches = filter(None, map(reviews.convert, importer.chunks(table, options)))
    first = next(batches, None)
    if first:
        yield first
        yield from batches
    signals = reviews.signals or {"score"}
    if absent := sorted(set(options.signals) - signals):
        present = ", ".join(map(repr, sorted(signals)[:30]))
        raise BadInput(f"{path} has no signal {absent[0]!r}, only {present}")
    if not first:
        raise BadInput(f"{path} has no scores to read")
