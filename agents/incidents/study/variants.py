"""Recorded scores, replayed under other settings."""

from collections.abc import Sequence

import pyarrow as pa

from ....replay.lab.incidents import Fault
from ....replay.lab.metrics import Grade
from ....replay.lab.replay import replay
from ....streams.settings import Settings
from ..outcome import Outcome
from ..scenarios import DEGRADED, Scenario
from .published import VARIANTS


def replay_variants(scenario: Scenario, outcomes: Sequence[Outcome]) -> list[Grade]:
    """For each of `VARIANTS`. Each shift is a group, and its scores stand in for probes.

    As in the study, a replay reads the scores alone, so a probe can pass with a broken rule.
    """
    scores = pa.Table.from_pylist(
        [
            {"group": str(shift), "agent": each.agent, "task": str(each.task), "score": each.score}
            for shift, outcome in enumerate(outcomes)
            for each in outcome.scores
            if each.mode == "live"
        ]
    )
    faults = [
        Fault(DEGRADED[0], DEGRADED[-1], str(shift), scenario.watched)
        for shift in range(len(outcomes))
    ]
    settings = Settings(strategy="B3")
    return [
        replay(scores, variant.changes, incidents=faults, settings=settings).grade
        for variant in VARIANTS
    ]
