"""Tracing tools score a span and name no agent, so the agent is the name of that span."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from .files import open_table
from .table import Array, Cells, Chunk
from .values import text

WHOLE_APPLICATION = "application"
"""The one agent of scores that cannot be told apart."""
NO_AGENTS = "names no agents, so all its scores count as one agent's; --spans tells them apart"

_NO_TEXT = pa.array([], pa.string())
_NO_ROWS = pa.array([], pa.int64())


class Spans:
    def __init__(self, path: Path, names: Mapping[str, Sequence[str]]) -> None:
        """`names` gives the file's names for `span`, `agent` and whatever else is wanted."""
        table = open_table(path, list(chain(*names.values())))
        # A data frame's index can stand a second time among its columns.
        table = replace(table, names=list(dict.fromkeys(table.names)))
        for ours in ("span", "agent"):
            if not table.find(*names[ours]):
                raise table.missing(names[ours][0], "--spans takes an export of the scored spans")
        columns = table.columns(names, {}, needed=())
        chunks = list(table.chunks(columns))
        self._cells = {
            ours: Cells(
                path,
                own,
                pa.concat_arrays([_NO_TEXT, *(text(chunk[ours]) for chunk in chunks)]),
                pa.concat_arrays([_NO_ROWS, *(chunk[ours].rows for chunk in chunks)]),
            )
            for ours, own in columns.items()
        }

    def look_up(self, keys: Cells, by: str = "span") -> Chunk:
        """For each key, the first span with that value under `by`, or nulls."""
        if by not in self._cells:
            return {}
        found = pc.index_in(text(keys), self._cells[by].values, skip_nulls=True)
        return {
            ours: replace(cells, values=cells.values.take(found), rows=cells.rows.take(found))
            for ours, cells in self._cells.items()
        }


def agents(scores: Cells, *candidates: Cells | None) -> Cells:
    """For each score, the first of these names that it has."""
    names: list[Array] = [text(cells) for cells in candidates if cells]
    last = pa.repeat(WHOLE_APPLICATION, len(scores.values))
    return replace(scores, name="agent", values=pc.coalesce(*names, last))
