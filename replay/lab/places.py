"""Where in the history each row of a chunk stands."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...streams.fold import Logged
from .clock import Clock, Floats, seconds, task_numbers

Rows = NDArray[np.int64]


class Places:
    """The chunk's own rows come first, and then one for each override among them."""

    def __init__(self, table: pa.Table, clock: Clock, rows_before: int, counts_tasks: bool) -> None:
        self.table, self._clock, self._rows_before = table, clock, rows_before
        self.times = seconds(table)
        self.ordinals: Floats | None = None
        """Each score's number among its agent's. Whoever admits the scores fills these in."""
        if clock is Clock.COUNT or (counts_tasks and "task" not in table.column_names):
            self.ordinals = np.zeros(len(table))
        self.places = self.times
        if clock is Clock.TASK:
            self.places = task_numbers(table)
        elif clock is Clock.COUNT and self.ordinals is not None:
            self.places = self.ordinals
        self._counts_tasks = counts_tasks
        self._overrides: list[tuple[int, int, float, float]] = []

    def add_override(self, override: Logged, latest_row: int, latest_place: float) -> Rows:
        """Returns its row. It stands with its group's latest score, but for its time."""
        time = override.appended / 1000
        place = time if self._clock is Clock.TIME else latest_place
        self._overrides.append((latest_row, override.offset, time, place))
        return np.array([len(self.table) + len(self._overrides) - 1])

    def describe(self, rows: Rows) -> dict[str, Any]:
        """Columns for the decisions that these rows caused."""
        overridden = rows >= len(self.table)
        scored = pa.array(rows, mask=overridden)
        own = np.zeros((len(rows), 4))
        at = rows[~overridden]
        has_offsets = "offset" in self.table.column_names
        offsets = (
            self.table["offset"].take(at).to_numpy() if has_offsets else self._rows_before + at
        )
        own[~overridden] = np.column_stack([at, offsets, self.times[at], self.places[at]])
        own[overridden] = np.reshape(self._overrides, (-1, 4))[rows[overridden] - len(self.table)]
        position, offset, time, place = own.T
        return {
            "position": position.astype(np.int64) + self._rows_before,
            "offset": offset.astype(np.int64),
            "seconds": pa.array(time, from_pandas=True),
            "place": pa.array(place, from_pandas=True),
            "task": self._tasks(scored),
            "by_operator": overridden,
        }

    def _tasks(self, rows: "pa.Array[Any]") -> Any:
        if "task" in self.table.column_names:
            return self.table["task"].take(rows).cast(pa.string())
        if self._counts_tasks and self.ordinals is not None:
            return pa.array(self.ordinals).take(rows).cast(pa.int64()).cast(pa.string())
        return pa.nulls(len(rows), pa.string())
