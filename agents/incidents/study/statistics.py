"""Means with their 95% intervals, and the area under a ROC curve."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import NamedTuple

_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


class Estimate(NamedTuple):
    mean: float
    margin: float | None = None
    """Half the width of the 95% interval."""

    def text(self, digits: int, sign: str = "") -> str:
        margin = "" if self.margin is None else f" ± {self.margin:.{digits}f}"
        return f"{self.mean:{sign}z.{digits}f}{margin}"


def estimate(values: Iterable[float | None]) -> Estimate | None:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return Estimate(known[0]) if known else None
    return Estimate(fmean(known), student(len(known) - 1) * stdev(known) / len(known) ** 0.5)


def student(freedom: int) -> float:
    """The 97.5th percentile of Student's t: tabled, then by its Cornish-Fisher expansion."""
    if freedom <= len(_STUDENT):
        return _STUDENT[freedom - 1]
    return 1.95996 + 2.37227 / freedom + 2.82250 / freedom**2 + 2.55585 / freedom**3


def auroc(bad: Iterable[float], good: Iterable[float]) -> float | None:
    """The chance that a bad output scores below a good one. A tie counts as half."""
    ranked = sorted(good)
    below = [bisect_left(ranked, score) + bisect_right(ranked, score) for score in bad]
    return 1 - fmean(below) / (2 * len(ranked)) if below and ranked else None
