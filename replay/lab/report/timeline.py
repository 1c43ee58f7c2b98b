"""Lays a timeline out. Positions are in percent, so that the chart fits any width."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from ....streams.events.health import State
from .axes import Axis, Tick
from .content import Points, Timeline
from .text import show

_MOST_DOTS = 400
_SLICES = 200
"""Beyond the dots, values are summed up in this many slices, which bounds the page's size."""

T = TypeVar("T")


@dataclass(frozen=True)
class Stretch(Generic[T]):
    start: float
    width: float
    value: T
    hint: str


class Dot(NamedTuple):
    x: float
    score: float
    low: bool
    hint: str


class Slice(NamedTuple):
    x: float
    mean: float
    bottom: float
    top: float


@dataclass(frozen=True)
class TimelineLayout:
    axis_label: str
    ticks: list[Tick]
    fault: list[Stretch[float]]
    dots: list[Dot]
    slices: list[Slice]
    threshold: list[Stretch[float]]
    states: dict[str, list[Stretch[State]]]
    marks: dict[str, list[float]]
    success: list[Stretch[float]]


def lay_out_timeline(timeline: Timeline) -> TimelineLayout:
    axis = _axis(timeline)
    timed = timeline.axis == "time"
    name = _moment if timed else _task
    dotted = len(timeline.scores) <= _MOST_DOTS
    return TimelineLayout(
        axis_label=f"{datetime.fromtimestamp(axis.low, UTC):%d %b %Y}, UTC" if timed else "Task",
        ticks=axis.clock_ticks() if timed else axis.ticks(finest=1),
        fault=_stretches(timeline.fault, axis, name),
        dots=_dots(timeline, axis, name) if dotted else [],
        slices=[] if dotted else _slices(timeline.scores, axis),
        threshold=_stretches(timeline.threshold, axis, name),
        states={
            lane: [s for s in _stretches(steps, axis, name) if s.value != "NORMAL"]
            for lane, steps in timeline.states.items()
        },
        marks={
            lane: sorted({round(axis.at(x), 1) for x in xs}) for lane, xs in timeline.marks.items()
        },
        success=_success(timeline.success, axis),
    )


def _axis(timeline: Timeline) -> Axis:
    xs = [x for x, _ in (*timeline.scores, *timeline.success)]
    xs += [x for lane in timeline.marks.values() for x in lane]
    # A step may lie far outside what is shown, so steps set the range only when they are alone.
    xs = xs or [x for lane in (timeline.fault, *timeline.states.values()) for x, _ in lane] or [0]
    margin = max((max(xs) - min(xs)) * 0.005, 0.5)
    return Axis(min(xs) - margin, max(xs) + margin)


def _stretches(
    steps: Sequence[tuple[float, T]], axis: Axis, name: Callable[[float], str]
) -> list[Stretch[T]]:
    changes = [step for n, step in enumerate(steps) if n == 0 or step[1] != steps[n - 1][1]]
    ends = [x for x, _ in changes[1:]] + [axis.high]
    # Of equal steps that would cover the same pixel, one is enough.
    visible = {
        (round(axis.at(x), 1), value): Stretch(
            axis.at(x), round(axis.at(end) - axis.at(x), 2), value, f"{show(value)} from {name(x)}"
        )
        for (x, value), end in zip(changes, ends, strict=False)
        if end > axis.low and x < axis.high
    }
    return list(visible.values())


def _dots(timeline: Timeline, axis: Axis, name: Callable[[float], str]) -> list[Dot]:
    def low(x: float, score: float) -> bool:
        step = bisect_right(timeline.threshold, x, key=lambda step: step[0])
        return step > 0 and score < timeline.threshold[step - 1][1]

    return [
        Dot(axis.at(x), score, low(x, score), f"{show(score)} at {name(x)}")
        for x, score in timeline.scores
    ]


def _sliced(points: Points, axis: Axis, count: int) -> list[tuple[int, list[float]]]:
    slices: dict[int, list[float]] = defaultdict(list)
    for x, value in points:
        slices[min(int(axis.at(x) * count / 100), count - 1)].append(value)
    return sorted((number, sorted(values)) for number, values in slices.items())


def _slices(scores: Points, axis: Axis) -> list[Slice]:
    count = min(_SLICES, len(scores) // 8)
    return [
        Slice(
            x=round((number + 0.5) * 100 / count, 2),
            mean=fmean(values),
            bottom=values[len(values) // 10],
            top=values[-1 - len(values) // 10],
        )
        for number, values in _sliced(scores, axis, count)
    ]


def _success(outcomes: Points, axis: Axis) -> list[Stretch[float]]:
    count = min(_SLICES, len(outcomes))
    return [
        Stretch(number * 100 / count, 100 / count, fmean(values), f"{fmean(values):.0%} succeeded")
        for number, values in _sliced(outcomes, axis, count)
    ]


def _moment(seconds: float) -> str:
    return show(datetime.fromtimestamp(seconds, UTC))


def _task(number: float) -> str:
    return f"task {number:,.0f}"
