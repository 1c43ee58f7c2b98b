"""Where a value falls along a chart's edge, and which values get a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple

from .text import show

_MOST_TICKS = 8
_DAY = 86_400
_CLOCK_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, _DAY)


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    power: float = 1
    """Below 1, it spreads the small values out."""

    def at(self, value: float) -> float:
        """In percent of the axis."""
        share = (value - self.low) / (self.high - self.low)
        return round(100 * min(max(share, 0), 1) ** self.power, 2)

    def ticks(self, finest: float = 0) -> list[Tick]:
        if self.power == 1:
            values = self._multiples(max(_round_step(self.high - self.low), finest))
        else:
            values = self._spread_values()
        return [Tick(self.at(value), show(float(value))) for value in values]

    def clock_ticks(self) -> list[Tick]:
        """For seconds since 1970."""
        span = self.high - self.low
        fitting = (step for step in _CLOCK_STEPS if span / step <= _MOST_TICKS)
        step = next(fitting, _DAY * math.ceil(_round_step(span / _DAY)))
        return [Tick(self.at(value), _clock(value, step)) for value in self._multiples(step)]

    def _multiples(self, step: float) -> list[float]:
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        return [round(n * step, 12) for n in range(first, last + 1)]

    def _spread_values(self) -> list[float]:
        top = math.floor(math.log10(self.high))
        values: list[float] = [0]
        for value in (digit * 10.0**e for e in range(top - 3, top + 1) for digit in (1, 2, 5)):
            if value <= self.high and self.at(value) - self.at(values[-1]) >= 7:
                values.append(value)
        return values


def axis_around(values: Sequence[float]) -> Axis:
    """With a margin. A few large values do not squeeze all the others into a corner."""
    low, high = min(values), max(values)
    margin = (high - low) * 0.08 or abs(high) * 0.1 or 1
    if low >= 0 and high > 8 * median(values) > 0:
        return Axis(0, high + margin, power=0.5)
    return Axis(max(low - margin, 0) if low >= 0 else low - margin, high + margin)


def _round_step(span: float) -> float:
    least = span / _MOST_TICKS
    unit = 10.0 ** math.floor(math.log10(least))
    return next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= least)


def _clock(seconds: float, step: float) -> str:
    spelling = "%d %b" if seconds % _DAY == 0 else "%H:%M" if step >= 60 else "%H:%M:%S"
    return datetime.fromtimestamp(seconds, UTC).strftime(spelling)
