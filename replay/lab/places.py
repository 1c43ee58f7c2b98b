"""Where in the history each row of a chunk stands."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...detectors.records import record
from ...streams.fold import Logged
from .clock import Clock, Floats, seconds, task_numbers
from .database import Columns

Rows = NDArray[np.int64]

_OVERRIDE = record(position=np.int64, offset=np.int64, seconds=float, place=float)


class Places:
    """The chunk's own rows come first, and then one for each override among them."""

    def __init__(self, table: pa.Table, clock: Clock, rows_before: int, counts_tasks: bool) -> None:
        """With `counts_tasks`, scores that name no task are numbered for each agent."""
        self.table, self._clock = table, clock
        self._positions = np.arange(rows_before, rows_before + len(table))
        has = table.column_names
        self._offsets = table["offset"].to_numpy() if "offset" in has else self._positions
        self._numbers_tasks = counts_tasks and "task" not in has
        self._overrides = np.zeros(0, _OVERRIDE)
        self.times = seconds(table)
        self.ordinals: Floats = np.zeros(len(table))
        """Each score's number among its agent's. If they are needed, the intake fills them in."""
        self.needs_ordinals = clock is Clock.COUNT or self._numbers_tasks
        self.places = self.times if clock is Clock.TIME else self.ordinals
        if clock is Clock.TASK:
            self.places = task_numbers(table)
        self._first_position = rows_before

    def add_override(self, override: Logged, latest_row: int, latest_place: float) -> Rows:
        """Returns its row. It stands with its group's latest score, but for its time."""
        time = override.appended / 1000
        place = time if self._clock is Clock.TIME else latest_place
        own = (self._first_position + latest_row, override.offset, time, place)
        self._overrides = np.append(self._overrides, np.array(own, _OVERRIDE))
        return np.array([len(self.table) + len(self._overrides) - 1])

    def locate(self, rows: Rows) -> Columns:
        """For the decisions that these rows caused, the columns that grading needs."""
        return {
            "position": self._pick("position", self._positions, rows),
            "offset": self._pick("offset", self._offsets, rows),
            "place": self._pick("place", self.places, rows),
            "by_operator": rows >= len(self.table),
        }

    def label(self, rows: Rows) -> Columns:
        """And the columns that only people read."""
        scored = pa.array(rows, pa.int64(), mask=rows >= len(self.table))
        columns: Columns = {"seconds": self._pick("seconds", self.times, rows)}
        if self._numbers_tasks:
            columns["task"] = pa.array(self.ordinals.astype(np.int64)).take(scored)
        elif "task" in self.table.column_names:
            columns["task"] = self.table["task"].take(scored).cast(pa.string())
        return columns

    def _pick(self, name: str, of_scores: NDArray[Any], rows: Rows) -> Any:
        values = np.append(of_scores, self._overrides[name]) if len(self._overrides) else of_scores
        # So that NaN, for what is not known, becomes null.
        return pa.array(values[rows], from_pandas=True)
