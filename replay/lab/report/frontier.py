"""Lays a frontier out, and labels as many of its points as fit."""

from dataclasses import dataclass
from typing import NamedTuple

from ..pareto import unbeaten
from .axes import Tick, axis_around
from .content import Frontier
from .text import show

# In percent of the chart at its narrowest.
_LETTER_WIDTH = 0.95
_LINE_HEIGHT = 5


class Point(NamedTuple):
    x: float
    y: float
    """From the top."""
    kind: str
    hint: str


class Label(NamedTuple):
    x: float
    y: float
    text: str
    kind: str
    leftward: bool
    """Below and to the left of its point, or else above and to the right: clear of the line."""

    @property
    def extent(self) -> tuple[float, float]:
        width = len(self.text) * _LETTER_WIDTH + 2
        return (self.x - width, self.x) if self.leftward else (self.x, self.x + width)

    def covers(self, other: "Label") -> bool:
        (left, right), (other_left, other_right) = self.extent, other.extent
        apart = abs(self.y - other.y + 7 * (self.leftward - other.leftward))
        return apart < _LINE_HEIGHT and left < other_right and other_left < right


@dataclass(frozen=True)
class FrontierLayout:
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    points: list[Point]
    """In drawing order: the most important is last."""
    line: list[Point]
    labels: list[Label]


def lay_out_frontier(frontier: Frontier) -> FrontierLayout:
    choices = frontier.choices
    if not choices:
        return FrontierLayout([], [], [], [], [])
    across, up = axis_around([c.x for c in choices]), axis_around([c.y for c in choices])
    best = unbeaten([(c.x, -c.y if frontier.higher_y_is_better else c.y) for c in choices])
    points = [
        Point(
            x=across.at(c.x),
            y=round(100 - up.at(c.y), 2),
            kind="chosen" if c.highlighted else "unbeaten" if index in best else "beaten",
            hint=f"{c.label}: {show(c.x)}, {show(c.y)}",
        )
        for index, c in enumerate(choices)
    ]
    ranked = sorted(
        range(len(choices)), key=lambda index: (not choices[index].highlighted, index not in best)
    )
    labels: list[Label] = []
    for index in ranked if len(choices) <= 12 else ranked[: len(best) + 1]:
        x, y, kind, _ = points[index]
        sides = (Label(x, y, choices[index].label, kind, leftward) for leftward in (False, True))
        labels += [side for side in sides if _fits(side, labels)][:1]
    return FrontierLayout(
        x_ticks=across.ticks(),
        y_ticks=[Tick(round(100 - at, 2), label) for at, label in up.ticks()],
        points=[points[index] for index in reversed(ranked)],
        line=[points[index] for index in best],
        labels=labels,
    )


def _fits(label: Label, placed: list[Label]) -> bool:
    left, right = label.extent
    return left >= 0 and right <= 100 and not any(map(label.covers, placed))
