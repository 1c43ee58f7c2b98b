"""A file of rows and named columns, whatever its format."""

import io
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn, cast

import pyarrow as pa
import pyarrow.compute as pc

from ...streams.errors import BadInput

if TYPE_CHECKING:
    Array = pa.Array[Any]
else:
    Array = pa.Array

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

    def blank(self) -> Array:
        if pa.types.is_string(self.values.type):
            return pc.equal(pc.utf8_trim_whitespace(self.values), pa.scalar("")).fill_null(True)
        return self.values.is_null()


Chunk = dict[str, Cells]
"""Consecutive rows, by our names for their columns."""


def keep(wanted: Array, chunk: Chunk) -> Chunk:
    return {
        name: replace(cells, values=cells.values.filter(wanted), rows=cells.rows.filter(wanted))
        for name, cells in chunk.items()
    }


@dataclass(frozen=True)
class Table:
    path: Path
    names: Sequence[str]
    read: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]
    """Yields these columns and `ROW`, in the file's order."""

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of these columns that it has."""
        for name in names:
            found = [own for own in self.names if spelling(own) == spelling(name)]
            if len(found) > 1:
                both = " and ".join(map(repr, found[:2]))
                raise BadInput(f"{self.path} has the columns {both}; keep one, or rename the other")
            if found:
                return found[0]
        return None

    def columns(
        self, usual: Mapping[str, Sequence[str]], chosen: Mapping[str, str], needed: Sequence[str]
    ) -> dict[str, str]:
        """From our names to the file's: the user's choice, else the first usual name it has."""
        found = {ours: self.find(*names) for ours, names in usual.items() if ours not in chosen}
        taken = {ours: self.find(own) for ours, own in chosen.items() if own}
        for ours, own in taken.items():
            if not own:
                raise self.missing(chosen[ours], f"correct --column {ours}=")
        free = {ours: own for ours, own in found.items() if own not in taken.values()}
        columns = {ours: own for ours, own in (free | taken).items() if own}
        for ours in needed:
            if ours not in columns:
                raise self.missing(usual[ours][0], f"say which it is with --column {ours}=NAME")
        return columns

    def missing(self, name: str, fix: str) -> BadInput:
        present = ", ".join(repr(own[:40]) for own in self.names[:30])
        return BadInput(f"{self.path} has no column {name!r}, only {present}; {fix}")

    def chunks(self, columns: Mapping[str, str]) -> Iterator[Chunk]:
        """Without the rows that are blank in all of these columns."""
        for batch in self.read(list(dict.fromkeys(columns.values()))):
            chunk = {
                ours: Cells(self.path, own, batch[own], batch[ROW]) for ours, own in columns.items()
            }
            blanks = (cells.blank() for cells in chunk.values())
            if pc.any(first := next(blanks)).as_py():
                chunk = keep(pc.invert(reduce(pc.and_, blanks, first)), chunk)
            if any(len(cells.rows) for cells in chunk.values()):
                yield chunk


class Omissions:
    """Counts the scores that an importer leaves out, so that none goes missing in silence."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts = Counter[str]()

    def unless(self, wanted: Array, chunk: Chunk, why: str) -> Chunk:
        self._counts[why] += len(wanted) - len(wanted.filter(wanted))
        return keep(wanted, chunk)

    def report(self) -> None:
        for why, count in (+self._counts).items():
            note(self._path, f"has scores that {why}: {count:,} left out")


def note(path: Path, remark: str) -> None:
    """Warns once, though a sweep may read the file many times."""
    _note(path.absolute(), f"sickbay: {path} {remark}")


@lru_cache(maxsize=1024)
def _note(_path: Path, line: str) -> None:
    logging.getLogger("sickbay").warning("%s", line)


def open_text(path: Path) -> io.TextIOWrapper:
    """Unpacks a `.gz`."""
    return io.TextIOWrapper(cast(BinaryIO, pa.input_stream(path)), "utf-8-sig")
