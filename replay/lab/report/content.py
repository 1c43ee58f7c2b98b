"""What a report can hold. Every string is shown as plain text, whoever wrote it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ....streams.events.health import State

Points = Sequence[tuple[float, float]]
States = Sequence[tuple[float, State]]


@dataclass(frozen=True)
class Timeline:
    """One agent, in up to five rows. A row with nothing to show is left out.

    Positions are task numbers, or seconds since 1970 on a `time` axis. Values run from 0 to 1.
    A step holds from its position until the next.
    """

    title: str
    axis: Literal["task", "time"] = "task"
    fault: Points = ()
    """Steps."""
    fault_label: str = "Injection probability"
    scores: Points = ()
    threshold: Points = ()
    """Steps."""
    states: Mapping[str, States] = field(default_factory=dict[str, States])
    """Steps, from NORMAL, in a lane for each name, such as "Replayed" and "Real"."""
    marks: Mapping[str, Sequence[float]] = field(default_factory=dict[str, Sequence[float]])
    """A lane for each name, such as "Standby", "Takeover" and "Probe"."""
    success: Points = ()
    """1 for a task that succeeded, 0 for one that failed."""
    success_label: str = "Task success"


@dataclass(frozen=True)
class Choice:
    label: str
    x: float
    y: float
    highlighted: bool = False


@dataclass(frozen=True)
class Frontier:
    """Choices on two axes, with a line through those that no other beats on both."""

    choices: Sequence[Choice]
    x_label: str = "False isolations per 1,000 scores"
    y_label: str = "Tasks to isolation"
    higher_y_is_better: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    """Numbers and times are formatted, and None shows as a dash."""
    highlighted: int | None = None
    details: Collection[str] = ()
    """Columns that a terminal has no room for."""


@dataclass(frozen=True)
class Command:
    line: str


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    blocks: Sequence[Timeline | Frontier | Table | Command] = ()


@dataclass(frozen=True)
class Figure:
    """A headline number."""

    label: str
    value: object
    note: str = ""


@dataclass(frozen=True)
class Report:
    kind: str
    """Such as "Replay" or "Experiment"."""
    title: str
    summary: str = ""
    caveat: str = ""
    """Shown above everything else. Say here that a model was simulated."""
    figures: Sequence[Figure] = ()
    sections: Sequence[Section] = ()
