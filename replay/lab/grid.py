"""The combinations of settings that a sweep tries."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import product

from ...detectors.machine import Detector
from ...streams.errors import BadSettings
from .changes import Changes, is_read, parse_changes

Grid = Mapping[str, Sequence[object]]

MOST_COMBINATIONS = 5000

_COUNTS: Grid = {"window": [5, 10, 20], "isolate_at": [1, 2, 3, 4, 5]}
_USUAL: dict[str, Grid] = {
    "adaptive": {"false_per_1000": [0.1, 0.3, 1, 3, 10]},
    "window": {**_COUNTS, "threshold": [0.3, 0.5, 0.7, 0.85]},
    "peer": {**_COUNTS, "peer_margin": [0.15, 0.3]},
}
_NUMBER = r"\s*([0-9]{0,9}\.?[0-9]{1,9})\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::{_NUMBER})?")


def parse_grid(texts: Iterable[str]) -> Grid:
    """Each is `NAME=1,2,5`, `NAME=2..6` or `NAME=0.5..0.9:0.1`, or a list of such values."""
    return {
        name: list(dict.fromkeys(value for part in text.split(",") for value in _values(part)))
        for name, text in parse_changes(texts).items()
    }


def combinations(grid: Grid, catalog: Mapping[str, Detector]) -> list[Changes]:
    """A grid that names only detectors, or nothing, stands for the usual settings of each."""
    given = {name: values for name, values in grid.items() if name != "detector"}
    detectors = [str(name) for name in grid.get("detector", () if given else _USUAL)]
    if given and len(detectors) < 2:
        return _product(grid)

    def own(detector: str) -> Grid:
        """Without what only the other detectors read, which would repeat each of its results."""
        if not given:
            return _USUAL.get(detector, {})
        others = {n for n in given for d in detectors if d in catalog and is_read(n, catalog[d])}
        reads = {n for n in given if detector in catalog and is_read(n, catalog[detector])}
        return {
            name: values for name, values in given.items() if name in reads or name not in others
        }

    return [
        changes for name in detectors for changes in _product({"detector": [name], **own(name)})
    ]


def _product(grid: Grid) -> list[Changes]:
    _check_size(math.prod(map(len, grid.values())))
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _values(text: str) -> list[str]:
    if not (found := _RANGE.fullmatch(text)):
        return [text.strip()]
    first, last, step = (Decimal(number or 1) for number in found.groups())
    if first > last or not step or (found[3] is None and (first % 1 or last % 1)):
        raise BadSettings(f"write the range {text!r} as 2..6, or with a step, as 0.5..0.9:0.1")
    count = int((last - first) / step) + 1
    _check_size(count)
    return [f"{(first + n * step).normalize():f}" for n in range(count)]


def _check_size(count: int) -> None:
    if count > MOST_COMBINATIONS:
        raise BadSettings(
            f"a sweep tries at most {MOST_COMBINATIONS:,} combinations, and this grid has "
            f"{count:,}; use fewer values"
        )
