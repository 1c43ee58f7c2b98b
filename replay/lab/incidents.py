"""Stretches in which an agent is known to have been degraded. Replays are graded against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ...streams.errors import BadInput
from ..importers import ScoreOptions, open_table
from ..importers.options import DateOrder
from ..importers.times import times
from ..importers.values import names, numbers, text

OPEN_ENDED = timedelta(days=1)
"""How long an incident is taken to last if only its start is known."""


@dataclass(frozen=True)
class Fault:
    """From `start` to `end` inclusive: two moments, or two task numbers.

    Without a group or an agent, it is a fault of any.
    """

    start: datetime | float
    end: datetime | float
    group: str | None = None
    agent: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.start, datetime) != isinstance(self.end, datetime):
            raise BadInput("an incident's start and end must both be times, or both be tasks")
        if self.places[0] > self.places[1]:
            raise BadInput(f"an incident ends at {self.end}, before its start at {self.start}")

    @property
    def unit(self) -> str:
        return "time" if isinstance(self.start, datetime) else "tasks"

    @property
    def places(self) -> tuple[float, float]:
        return _place(self.start), _place(self.end)


def given_incidents(
    incidents: Sequence[Fault] | Path | str, options: ScoreOptions | None
) -> Sequence[Fault]:
    if isinstance(incidents, Path | str):
        return read_incidents(incidents, options.dates if options else None)
    return incidents


def read_incidents(path: Path | str, dates: DateOrder | None = None) -> list[Fault]:
    """The times are `start` and `end`, or the tasks `first` and `last`."""
    table = open_table(Path(path), ("start", "end", "first", "last", "group", "agent", "note"))
    timed = table.find("start", "start time", "started", "from", "time")
    start = timed or table.find("first", "first task")
    end = table.find("end", "end time", "ended", "to") if timed else table.find("last", "last task")
    if not start:
        raise table.missing("start", "give each incident's start and end, or first and last task")
    if not (end or timed):
        raise table.missing("last", "give each incident's first and last task")
    found = {"start": start, "end": end} | {n: table.find(n) for n in ("group", "agent", "note")}
    readers = {"group": names, "agent": names, "note": text}
    faults: list[Fault] = []
    for chunk in table.chunks({ours: own for ours, own in found.items() if own}):
        columns = {
            ours: readers[ours](cells)
            if ours in readers
            else times(cells, dates)
            if timed
            else numbers(cells)
            for ours, cells in chunk.items()
        }
        for index, row in enumerate(_rows({n: c.to_pylist() for n, c in columns.items()})):
            if row["start"] is None:
                chunk["start"].refuse_at(index, "cannot start an incident")
            if row.get("end") is None and not timed:
                chunk["end"].refuse_at(index, "cannot end an incident")
            if row.get("end") is None:
                row["end"] = row["start"] + OPEN_ENDED
            if row["end"] < row["start"]:
                chunk["end"].refuse_at(index, "is before the incident's start")
            # Tasks count from 1, so 0 to 0 is a way to say that a group had no fault.
            if row["end"] != 0:
                faults.append(Fault(**row))
    return faults


def _rows(columns: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _place(bound: datetime | float) -> float:
    return bound.timestamp() if isinstance(bound, datetime) else bound
