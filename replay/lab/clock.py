"""What delays and durations are measured in: time where scores have it, and else tasks."""

from collections.abc import Collection
from datetime import timedelta
from enum import Enum, auto
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...streams.errors import BadInput
from .report.text import show

Floats = NDArray[np.float64]


class Clock(Enum):
    TIME = auto()
    """Seconds since 1970."""
    TASK = auto()
    """The number that each task's name ends in."""
    COUNT = auto()
    """An agent's nth score is its nth task."""

    @classmethod
    def choose(cls, first: pa.Table, units: Collection[str | None]) -> "Clock":
        """From the first chunk of scores, and the units in which incidents and a range came."""
        has = first.column_names
        if "time" in units and "tasks" in units:
            raise BadInput("give the incidents and the range all as times, or all as tasks")
        if "time" in units and "time" not in has and "appended" not in has:
            raise BadInput(
                "the scores have no times; name their column with --column time=NAME, or give "
                "the incidents and the range in tasks"
            )
        if "tasks" in units:
            if "task" in has and np.isnan(task_numbers(first)).all():
                raise BadInput(
                    "the tasks have no numbers; give the incidents and the range as times"
                )
            return cls.TASK if "task" in has else cls.COUNT
        if "time" in units or "time" in has:
            return cls.TIME
        # Numbers that lie far apart are ids, such as those of tickets, and measure nothing.
        if np.ptp(task_numbers(first)) < len(first):
            return cls.TASK
        return cls.TIME if "appended" in has else cls.COUNT

    @property
    def unit(self) -> str:
        return "seconds" if self is Clock.TIME else "tasks"

    @property
    def tick(self) -> int:
        """The length of a stretch that ends where it starts."""
        return 0 if self is Clock.TIME else 1

    def length(self, span: float | None) -> str | None:
        """In words, such as `12 tasks` or `3.5 min`."""
        if span is None:
            return None
        if self is Clock.TIME:
            return show(timedelta(seconds=span))
        return f"{show(float(span))} task{'' if span == 1 else 's'}"


def seconds(chunk: pa.Table) -> Floats:
    """When each score was given or, failing that, logged. NaN if neither is known."""
    known = np.full(len(chunk), np.nan)
    for name, per_second in (("appended", 1e3), ("time", 1e6)):
        if name in chunk.column_names:
            unit = "ms" if name == "appended" else "us"
            given = chunk[name].cast(pa.timestamp(unit, "UTC")).cast(pa.int64()).to_numpy()
            known = np.where(np.isnan(given), known, given / per_second)
    return known


def task_numbers(chunk: pa.Table) -> Floats:
    """NaN for a task whose name does not end in a number."""
    if "task" not in chunk.column_names:
        return np.full(len(chunk), np.nan)
    tasks = cast(Any, chunk["task"]).combine_chunks().dictionary_encode()
    try:
        numbers = tasks.dictionary.cast(pa.int64())
    except pa.ArrowInvalid:
        ending = cast(Any, pc.extract_regex(tasks.dictionary, r"(?P<number>[0-9]+)$"))
        numbers = ending.flatten()[0]
    return numbers.cast(pa.float64(), safe=False).take(tasks.indices).to_numpy(False)
