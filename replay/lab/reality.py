"""One group's real decisions, lined up with the scores that caused them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...detectors.records import ABSENT, Records, record
from ...streams.health.scores import Scores

REAL_DECISION = record(
    offset=np.int64, agent=np.int64, epoch=np.int64, previous=np.int8, state=np.int8
)


@dataclass(frozen=True)
class Reality:
    agents: Sequence[str] = ()
    decisions: Records = field(default_factory=lambda: np.zeros(0, REAL_DECISION))
    """`REAL_DECISION` records by rising offset. Their `agent` is an index into `agents`."""

    def between(self, first: int, last: int) -> Records:
        start, stop = self._offsets.searchsorted([first, last + 1])
        return self.decisions[start:stop]

    def forget_epochs(self, scores: Scores, seats: Sequence[str]) -> None:
        """Readies admitted scores for a history that did not happen.

        Their epochs count isolations that may not occur in it. So the scores that really were
        stale are dropped, and the others lose their epoch.
        """
        records = scores.records
        for agent, (offsets, epochs) in self._epochs.items():
            if agent in seats:
                rows = np.flatnonzero(records["seat"] == seats.index(agent))
                current = epochs[offsets.searchsorted(scores.envelopes["offset"][rows])]
                claimed = records["epoch"][rows]
                records["seat"][rows[(claimed != ABSENT) & (claimed < current)]] = ABSENT
        records["epoch"] = ABSENT

    @cached_property
    def _offsets(self) -> Records:
        return self.decisions["offset"].copy()

    @cached_property
    def _epochs(self) -> dict[str, tuple[Records, Records]]:
        """For each agent that ever left service: its decisions' offsets, and its epoch before."""
        moved = self.decisions[self.decisions["epoch"] > 0]
        numbers: set[int] = set(moved["agent"].tolist())
        own = {self.agents[n]: moved[moved["agent"] == n] for n in numbers}
        return {
            agent: (decisions["offset"].copy(), np.append(0, decisions["epoch"]))
            for agent, decisions in own.items()
        }
