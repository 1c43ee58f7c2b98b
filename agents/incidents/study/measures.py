"""The figures of one shift."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..jobs import JOBS
from ..outcome import Outcome
from ..scenarios import DEGRADED, Scenario
from .statistics import auroc

_PRIMARIES = {job.name for job in JOBS}


class Measures(NamedTuple):
    """Isolations are those of primaries, as in the study. None where a figure has no meaning."""

    success: float
    """In the degraded stretch."""
    delay: float | None
    """Tasks to isolation. A fault that was missed counts as its whole length."""
    false_isolations: float
    early_restores: float | None
    takeovers: float
    calls: float
    """As a multiple of the unprotected shift's, like the tokens."""
    tokens: float
    caught: float | None
    """Of the degraded primaries, the share that were isolated."""
    judge_blamed: float
    """1 if an alert named the judge, and else 0."""


def measure(scenario: Scenario, outcome: Outcome, unprotected: Outcome) -> Measures:
    spells = [spell for spell in outcome.spells() if spell.agent in _PRIMARIES]
    hits = [spell for spell in spells if spell.agent in scenario.faults and spell.start in DEGRADED]
    delay = min((hit.start - DEGRADED.start for hit in hits), default=len(DEGRADED))
    degraded = _PRIMARIES & scenario.faults.keys()
    return Measures(
        success=outcome.success(DEGRADED),
        delay=delay if scenario.faults else None,
        false_isolations=len(spells) - len(hits),
        early_restores=sum(hit.end in DEGRADED for hit in hits) if scenario.faults else None,
        takeovers=outcome.takeovers,
        calls=outcome.calls / unprotected.calls,
        tokens=outcome.tokens / max(unprotected.tokens, 1),
        caught=len({hit.agent for hit in hits}) / len(degraded) if degraded else None,
        judge_blamed="judge" in outcome.alerts,
    )


def separation(outcomes: Sequence[Outcome]) -> Iterator[float | None]:
    """The AUROC of the rules, the judge and both: injected wrong outputs against right ones."""
    bad: list[tuple[float, float, float]] = []
    good: list[tuple[float, float, float]] = []
    for outcome in outcomes:
        answers = {(answer.task, answer.agent): answer for answer in outcome.answers}
        for task, agent, _, both, rules, judge in outcome.scores:
            answer = answers.get((task, agent))
            if answer is None or both is None or rules is None or judge is None:
                continue
            if answer.injected != answer.right:
                (good if answer.right else bad).append((rules, judge, both))
    for part in range(3):
        yield auroc((each[part] for each in bad), (each[part] for each in good))
