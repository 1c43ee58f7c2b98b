"""The past that a replay reads."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...streams.errors import BadInput
from ...streams.fold import Logged
from ...streams.settings import Settings
from ..importers import ScoreOptions, read_scores
from ..store import Snapshot
from .clock import Floats
from .incidents import Fault
from .reality import Reality


@dataclass(frozen=True)
class Selection:
    """What to report on. Each selected group is still folded whole, from its first score."""

    group: str | None = None
    agent: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """The first moment that is left out."""
    tasks: tuple[int, int] | None = None
    """In place of times, the numbers of the first and the last task."""

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise BadInput("--since must come before --until")
        if self.tasks and (self.since or self.until):
            raise BadInput("give either --tasks or times, not both")

    @property
    def unit(self) -> str | None:
        return "tasks" if self.tasks else "time" if self.since or self.until else None

    @property
    def bounds(self) -> tuple[float, float]:
        """The first place, and the first that is left out."""
        if self.tasks:
            return self.tasks[0], self.tasks[1] + 1
        return (
            self.since.timestamp() if self.since else -math.inf,
            self.until.timestamp() if self.until else math.inf,
        )

    def holds(self, places: Floats) -> NDArray[np.bool_] | None:
        """Which places are in the range, or None if there is no range."""
        start, stop = self.bounds
        return (places >= start) & (places < stop) if self.unit else None


@dataclass(frozen=True)
class History:
    name: str
    batches: Callable[[], Iterable[pa.RecordBatch]]
    """Scores in the shape of `schema(Review)`, from the beginning each time."""
    size: int | None = None
    is_log: bool = False
    """A log's order is the truth. Other scores are put in order of time, if they have times."""
    controls: Mapping[str, Sequence[Logged]] = field(default_factory=dict[str, Sequence[Logged]])
    """By group and in order, the overrides and the settings that took effect."""
    realities: Mapping[str, Reality] = field(default_factory=dict[str, Reality])
    """By group, what was really decided."""
    caveats: Sequence[str] = ()
    store: Snapshot | None = None
    """Of a log, for all that it holds besides scores."""
    incidents: Sequence[Fault] = ()
    """Those that operators have marked."""


def file_history(path: Path, options: ScoreOptions | None, settings: Settings) -> History:
    return History(path.name, lambda: read_scores(path, options, settings))


def table_history(scores: pa.Table) -> History:
    """Only `agent` and `score` are needed. Scores must already be on their signals' scales."""
    for name in ("agent", "score"):
        if name not in scores.column_names:
            raise BadInput(f"the table of scores has no column {name!r}")
    for name, value in (("group", "default"), ("signal", "score")):
        if name not in scores.column_names:
            scores = scores.append_column(name, pa.repeat(value, len(scores)))
    return History("the table", scores.to_batches, len(scores))
