"""A file of rows and named columns, whatever its format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ...streams.errors import BadInput

Array: TypeAlias = "pa.Array[Any]"

ROW = "\0row"
"""A column that readers add, with each row's number as its owner would count it."""


def spelling(name: str) -> str:
    """The same for `trace_id`, `traceId` and `Trace ID`."""
    return "".join(filter(str.isalnum, name.casefold()))


@dataclass(frozen=True)
class Cells:
    """Part of one column, which knows where it came from."""

    path: Path
    name: str
    values: Array
    rows: Array

    def refuse(self, wrong: Array, why: str) -> None:
        """Raises for the first cell that is `wrong`, if there is one."""
        if pc.any(wrong).as_py():
            self.refuse_at(pc.index(wrong, True).as_py(), why)

    def refuse_at(self, index: int, why: str) -> NoReturn:
        value = self.values[index].as_py()
        shown = "a blank" if value in (None, "") else repr(str(value)[:60])
        raise BadInput(f"{self.path}, row {self.rows[index]}, column {self.name!r}: {shown} {why}")

    def filter(self, keep: Array) -> "Cells":
        return Cells(self.path, self.name, self.values.filter(keep), self.rows.filter(keep))


Chunk = dict[str, Cells]
"""Consecutive rows, by our names for their columns."""


@dataclass(frozen=True)
class Table:
    path: Path
    names: Sequence[str]
    read: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]
    """Yields these columns and `ROW`, in the file's order."""

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of these columns that it has."""
        for name in names:
            found = [own for own in self.names if own.strip() == name]
            found = found or [own for own in self.names if spelling(own) == spelling(name)]
            if len(found) > 1:
                raise BadInput(f"{self.path} has {len(found)} columns named {name!r}; rename one")
            if found:
                return found[0]
        return None

    def missing(self, name: str, fix: str) -> BadInput:
        present = ", ".join(repr(own[:40]) for own in self.names[:30])
        return BadInput(f"{self.path} has no column {name!r}, only {present}; {fix}")

    def chunks(self, columns: Mapping[str, str]) -> Iterator[Chunk]:
        for batch in self.read(list(dict.fromkeys(columns.values()))):
            if batch.num_rows:
                yield {
                    ours: Cells(self.path, own, batch[own], batch[ROW])
                    for ours, own in columns.items()
                }
