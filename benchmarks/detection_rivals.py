"""River's drift detectors, made to isolate and restore so that they can be graded like ours."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import NamedTuple

from river.drift import ADWIN, PageHinkley

Alarm = Callable[[float], bool]
PROBE_EVERY, RESTORE_AFTER = 3, 3


class Run(NamedTuple):
    degraded: str
    first: int
    last: int
    scores: dict[str, list[tuple[int, float]]]

    @property
    def size(self) -> int:
        return sum(map(len, self.scores.values()))


@dataclass
class Spell:
    agent: str
    start: int
    end: int | None = None


class Rival(NamedTuple):
    start: Callable[..., Alarm]
    grid: list[dict[str, float]]


def page_hinkley(delta: float, threshold: float) -> Alarm:
    detector = PageHinkley(min_instances=10, delta=delta, threshold=threshold, mode="down")

    def alarm(score: float) -> bool:
        detector.update(score)
        return detector.drift_detected

    return alarm


def adwin(delta: float, gain: float) -> Alarm:
    """Its bound has a term that is fixed in the scores' units, so their scale is tuned too."""
    detector = ADWIN(delta=delta, clock=1, min_window_length=2, grace_period=10)

    def alarm(score: float) -> bool:
        before = detector.estimation
        detector.update(score * gain)
        return detector.drift_detected and detector.estimation < before

    return alarm


def _grid(**choices: list[float]) -> list[dict[str, float]]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


RIVALS = {
    "PageHinkley": Rival(
        page_hinkley,
        _grid(delta=[0.005, 0.02, 0.05, 0.1, 0.15], threshold=[0.15 * 1.25**n for n in range(19)]),
    ),
    "ADWIN": Rival(adwin, _grid(delta=[1e-6, 0.002, 0.02, 0.1, 0.3, 0.9], gain=[1, 4, 16, 64])),
}


def spells_of(
    rival: str, setting: dict[str, float], runs: dict[str, Run]
) -> dict[str, list[Spell]]:
    return {
        name: [
            spell
            for agent, scores in run.scores.items()
            for spell in _follow(agent, scores, lambda: RIVALS[rival].start(**setting))
        ]
        for name, run in runs.items()
    }


def _follow(
    agent: str, scores: list[tuple[int, float]], start: Callable[[], Alarm]
) -> Iterator[Spell]:
    """B3's way back, with a probe passing if it is no more than 0.15 below the earlier mean."""
    alarm, served = start(), deque[float](maxlen=200)
    spell, passes, bar = None, 0, 0.0
    for task, score in scores:
        if spell is None:
            served.append(score)
            if alarm(score):
                spell, passes, bar = Spell(agent, task), 0, fmean(served) - 0.15
                yield spell
        elif (task - spell.start) % PROBE_EVERY == 0:
            passes = passes + 1 if score >= bar else 0
            if passes == RESTORE_AFTER:
                spell.end, spell, alarm = task, None, start()
