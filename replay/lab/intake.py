"""The part of a replay that no setting changes. It is done once, however many are tried."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...detectors.limits import MAX_AGENTS
from ...detectors.machine import Detector
from ...streams.errors import BadInput
from ...streams.events.health import Override, SettingsInForce
from ...streams.fold import Logged
from ...streams.health.monitor import Monitor
from ...streams.health.processor import interleave
from ...streams.health.scores import Scores
from ...streams.settings.health import GroupHealth
from .clock import Floats
from .history import History, Selection
from .incidents import Fault
from .places import Places, Rows
from .reality import Reality
from .tally import Tally


class OutOfOrder(Exception):
    """A group's times run backwards, so the scores must be sorted first."""


class Piece(NamedTuple):
    """A run of one group's admitted scores, or one control."""

    intake: "Intake"
    item: Scores | Logged
    rows: Rows


class Intake:
    """One group's. Across groups, an agent's key is its group's `first_key` plus its seat."""

    def __init__(
        self,
        number: int,
        name: str,
        history: History,
        settings: GroupHealth,
        catalog: Mapping[str, Detector],
        faults: Sequence[Fault],
    ) -> None:
        self.number, self.name, self.first_key = number, name, number * MAX_AGENTS
        self.reality = history.realities.get(name) or Reality()
        self.first_settings = settings
        self.admitter = Monitor.start(settings, catalog)
        self.tally = Tally(self.admitter, faults)
        self._history, self._catalog = history, catalog
        self._controls = deque(history.controls.get(name, ()))
        self._latest_time, self._latest_place = -math.inf, math.nan

    def admit(
        self, scores: Scores, places: Places, selection: Selection, what_if: bool
    ) -> Iterator[Piece]:
        """With no scores, it takes the controls that came after the last."""
        last = int(scores.envelopes[-1]["offset"]) if len(scores) else math.inf
        due: list[Logged] = []
        while self._controls and self._controls[0].offset <= last:
            due.append(self._controls.popleft())
        latest_row = 0
        for item in interleave(scores, due):
            if isinstance(item, Scores):
                rows = self._admit_scores(item, places, selection)
                if what_if or not self._history.is_log:
                    self.reality.forget_epochs(item, self.admitter.agents)
                latest_row = int(rows[-1])
                yield Piece(self, item, rows)
            elif isinstance(item.event, SettingsInForce):
                self.admitter.configure(item.event.settings, self._catalog)
                if self.admitter.agents:
                    yield Piece(self, item, np.zeros(0, np.int64))
                else:
                    # Settings that never met a score need not suit the changes that are tried.
                    self.first_settings = item.event.settings
            elif isinstance(item.event, Override):
                with suppress(BadInput):
                    self.admitter.override(item.event.agent, item.event.action)
                    yield Piece(
                        self, item, places.add_override(item, latest_row, self._latest_place)
                    )

    def _admit_scores(self, scores: Scores, places: Places, selection: Selection) -> Rows:
        rejected = self.admitter.admit(scores)
        rows = scores.envelopes["row"].copy()
        if not self._history.is_log:
            if rejected:
                raise BadInput(f"{self._history.name}, group {self.name!r}: {rejected[0].reason}")
            self._check_order(places.times[rows])
        if places.needs_ordinals:
            places.ordinals[rows] = self.tally.ordinals(scores)
        own = places.places[rows]
        self._latest_place = own[-1]
        self.tally.add(scores, own, selection.holds(own))
        return rows

    def _check_order(self, times: Floats) -> None:
        known = times[~np.isnan(times)]
        if len(known):
            if known[0] < self._latest_time or (known[1:] < known[:-1]).any():
                raise OutOfOrder
            self._latest_time = known[-1]
