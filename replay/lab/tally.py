"""What one group's scores add up to, whatever is decided on them."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...detectors.records import ABSENT, record
from ...streams.health.monitor import Monitor
from ...streams.health.scores import Scores
from .clock import Floats
from .database import Row
from .incidents import Fault

_SUMS = record(
    scores=float, unjudged=float, degraded=float, healthy=float, total=float, squares=float
)


class Tally:
    def __init__(self, monitor: Monitor, faults: Sequence[Fault]) -> None:
        self._monitor, self._faults = monitor, faults
        self._seen = np.zeros(0, np.int64)
        self._sums = np.zeros(0, _SUMS)
        self._span: dict[str, float] = {}

    def ordinals(self, scores: Scores) -> Floats:
        """For each admitted score, how many its agent has had of that signal, counting it."""
        channels = self._channels(scores)
        counts = np.bincount(channels, minlength=len(self._monitor.signals) + 1)
        self._seen.resize(len(counts), refcheck=False)
        ordinals = np.empty(len(scores))
        ordinals[channels.argsort(kind="stable")] = np.arange(1, len(scores) + 1) + np.repeat(
            self._seen + counts - counts.cumsum(), counts
        )
        self._seen += counts
        return ordinals

    def add(self, scores: Scores, places: Floats, shown: NDArray[np.bool_] | None) -> None:
        channels, values = self._channels(scores), scores.records["value"].copy()
        offsets = scores.envelopes["offset"]
        if shown is not None:
            channels, values = channels[shown], values[shown]
            places, offsets = places[shown], offsets[shown]
        if not len(places):
            return
        self._span.setdefault("first_offset", offsets[0])
        self._span["last_offset"] = offsets[-1]
        # Both pass over NaN, the place of a score that has no time.
        first, last = np.fmin.reduce(places), np.fmax.reduce(places)
        if first <= last:
            self._span["first"] = min(self._span.get("first", first), first)
            self._span["last"] = max(self._span.get("last", last), last)
        unjudged, degraded = np.isnan(values), self._degraded(channels, places, first, last)
        healthy = ~(unjudged | degraded)
        values[~healthy] = 0
        size = len(self._monitor.signals) + 1
        self._sums.resize(size, refcheck=False)
        for name, bins, weights in (
            ("scores", channels, None),
            ("unjudged", channels[unjudged], None),
            ("degraded", channels[degraded], None),
            ("healthy", channels[healthy], None),
            ("total", channels, values),
            ("squares", channels, values * values),
        ):
            self._sums[name] += np.bincount(bins, weights, size)

    def rows(self) -> Iterator[Row]:
        """One for each signal of each agent, with the stretch that the whole group spans."""
        self._sums.resize(len(self._monitor.signals) + 1, refcheck=False)
        span = {
            end: self._span.get(end) for end in ("first", "last", "first_offset", "last_offset")
        }
        seats: list[int] = self._monitor.addresses["seat"].tolist()
        for channel, (seat, signal) in enumerate(zip(seats, self._monitor.signals, strict=True)):
            agent = self._monitor.agents[seat]
            own = {"seat": seat, "agent": agent, "signal": signal, "channel": channel}
            yield (
                own
                | span
                | dict(zip(_SUMS.names or (), self._sums[channel + 1].item(), strict=True))
            )

    def _channels(self, scores: Scores) -> NDArray[np.uint16]:
        """Counted from 1, with 0 for the scores that were not admitted."""
        admitted = scores.records["seat"] != ABSENT
        return ((scores.records["channel"] + 1) * admitted).astype(np.uint16)

    def _degraded(
        self, channels: NDArray[np.uint16], places: Floats, first: float, last: float
    ) -> NDArray[np.bool_]:
        degraded = np.zeros(len(places), bool)
        for fault in self._faults:
            start, end = fault.places
            if start <= last and end >= first:
                agents = self._monitor.agents
                seats = self._monitor.addresses["seat"].tolist()
                struck = np.array([False, *(fault.agent in (None, agents[s]) for s in seats)])
                degraded |= struck[channels] & (places >= start) & (places <= end)
        return degraded
