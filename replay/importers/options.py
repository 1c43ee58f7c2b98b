"""What a user can say about a score file."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...streams.errors import BadInput

COLUMNS = ("agent", "score", "group", "task", "rules", "judge", "time", "session", "signal")

DateOrder = Literal["day-first", "month-first"]
Scale = tuple[float, float]


@dataclass(frozen=True)
class ScoreOptions:
    columns: Mapping[str, str] = field(default_factory=dict[str, str])
    """From our name for a column to the file's, or to nothing if it is to be ignored."""
    scales: Mapping[str | None, Scale] = field(default_factory=dict[str | None, Scale])
    """The ends of each signal's scale in the file, under `None` for all that are not named.

    With the higher end first, lower scores are better.
    """
    signals: Collection[str] = ()
    """The signals to read, if not all."""
    spans: Path | None = None
    dates: DateOrder | None = None
    group: str = "default"

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in COLUMNS:
                raise BadInput(
                    f"--column takes our name first, as in agent=model, and {name!r} is not one "
                    f"of {', '.join(COLUMNS)}"
                )
        for first, last in self.scales.values():
            if first == last or not math.isfinite(last - first):
                raise BadInput("a scale needs two different ends, as in --scale 1..10")
        if not 0 < len(self.group) <= 256:
            raise BadInput("a group's name has from 1 to 256 characters")


def parse_columns(texts: Iterable[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in texts:
        ours, equals, theirs = text.partition("=")
        if not equals:
            raise BadInput(f"write --column {text!r} as OURS=THEIRS, as in agent=model")
        columns[ours.strip().lower()] = theirs
    return columns


def parse_scales(texts: Iterable[str]) -> dict[str | None, Scale]:
    scales: dict[str | None, Scale] = {}
    for text in texts:
        signal, _, ends = text.rpartition("=")
        try:
            first, last = map(float, ends.split(".."))
        except ValueError:
            raise BadInput(f"write --scale {text!r} as 1..10, or as helpfulness=1..10") from None
        scales[signal or None] = (first, last)
    return scales
