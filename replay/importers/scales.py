"""From the scale of a file's scores to their signal's. A score off its scale is never clamped."""

import shlex
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...streams.settings import Settings
from ...streams.settings.health import Signal
from .options import Scale, ScoreOptions
from .table import Array, Cells
from .values import numbers


class Scales:
    def __init__(self, options: ScoreOptions, settings: Settings) -> None:
        self._declared = options.scales
        self._own_groups = pa.array(list(settings.groups), pa.string())
        # The last stands for every group that has no settings of its own.
        self._groups = [settings.group_health(group) for group in [*settings.groups, ""]]

    def scores(self, cells: Cells, groups: Array, signals: Array, binary: Array | None) -> Array:
        """Where `binary`, the file itself says that the score is 0 or 1."""
        distinct = pc.unique(signals)
        names = cast(list[str], distinct.to_pylist())
        ends = np.array(
            [[self._ends(name, group.signal(name)) for name in names] for group in self._groups]
        )
        rows = ends[
            pc.index_in(groups, self._own_groups).fill_null(-1).to_numpy(),
            pc.index_in(signals, distinct).to_numpy(),
        ]
        if binary is not None:
            rows[binary.fill_null(False).to_numpy(zero_copy_only=False), :2] = (0, 1)
        return _rescaled(cells, rows, signals)

    def shares(self, cells: Cells, name: str) -> Array:
        """For `rules` and `judge`, which only a scale under their own name applies to."""
        ends = (*self._declared.get(name, (0, 1)), 0, 1)
        count = len(cells.values)
        return _rescaled(cells, np.broadcast_to(ends, (count, 4)), pa.repeat(name, count))

    def _ends(self, name: str, signal: Signal) -> tuple[*Scale, *Scale]:
        own = (signal.low, signal.high)
        declared = self._declared.get(name) or self._declared.get(None) or own
        # Turning the scale of a harm, which runs from best to worst already, would turn it twice.
        first, last = declared if signal.higher_is_better else sorted(declared)
        return first, last, *own


def _rescaled(cells: Cells, ends: np.ndarray, signals: Array) -> Array:
    given = numbers(cells)
    values = given.to_numpy(zero_copy_only=False)
    first, last, low, high = ends.T
    share = (values - first) / (last - first)
    for index in np.flatnonzero((share < 0) | (share > 1))[:1].tolist():
        signal = signals[index].as_py()
        option = "1..10" if signal == "score" else shlex.quote(f"{repr(signal)[1:-1]}=1..10")
        cells.refuse_at(
            index,
            f"is off the scale {first[index]:g}..{last[index]:g}; correct it, or declare the "
            f"scale from worst to best, as in --scale {option}",
        )
    if (last - first).max() >= 1000 and pa.types.is_string(cells.values.type):
        grouped = pc.match_substring_regex(cells.values, r"^\s*-?[1-9]\d{0,2},\d{3}\s*$")
        cells.refuse(grouped, "could be thousands or a decimal; write it with no comma")
    moved = (first != low) | (last != high)
    if not moved.any():
        return given
    values = np.where(moved, (low + share * (high - low)).clip(low, high), values)
    return pa.array(values, mask=np.isnan(values))
