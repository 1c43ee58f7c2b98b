"""An experiment: which arms it needs, and their figures seed by seed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....streams.settings.presets import STRATEGIES, Strategy
from ..outcome import Outcome
from ..scenarios import scenario_named
from .arms import Arm, Outcomes
from .measures import Measures, measure
from .statistics import Estimate, estimate

JUDGE_SHARES = (0, 0.15, 0.5, 1)
ORDER: tuple[Strategy, ...] = tuple(sorted(STRATEGIES))


@dataclass(frozen=True)
class Experiment:
    scenarios: Sequence[str]
    seeds: Sequence[int]
    strategies: Sequence[Strategy] = ORDER
    evidence_rules: bool = False
    frontier: bool = False
    """Also try the default strategy with each of `JUDGE_SHARES`."""

    def arm(self, scenario: str, strategy: Strategy, judge_share: float | None = None) -> Arm:
        return Arm(scenario, strategy, self.evidence_rules, judge_share)

    def compared(self, scenario: str) -> list[Arm]:
        """B0 is always among them, since costs are multiples of its own."""
        return [self.arm(scenario, each) for each in ORDER if each in ("B0", *self.strategies)]

    def sampled(self, scenario: str) -> list[Arm]:
        return [self.arm(scenario, "default", share) for share in JUDGE_SHARES if self.frontier]

    def fully_reviewed(self) -> list[Arm]:
        """Under B1 every primary is scored on every task, as AUROC and replays need."""
        if "B1" not in self.strategies:
            return []
        arms = [self.arm(scenario, "B1") for scenario in self.scenarios]
        recomputed = [Arm("D2", "B1", evidence_rules=True)] if "D2" in self.scenarios else []
        return list(dict.fromkeys(arms + recomputed))

    @property
    def arms(self) -> list[Arm]:
        arms = [arm for name in self.scenarios for arm in self.compared(name) + self.sampled(name)]
        return list(dict.fromkeys(arms + self.fully_reviewed()))


@dataclass(frozen=True)
class Results:
    experiment: Experiment
    outcomes: Outcomes

    def measures(self, arm: Arm) -> list[Measures]:
        scenario = scenario_named(arm.scenario)
        pairs = zip(self.outcomes[arm], self.unprotected(arm.scenario), strict=True)
        return [measure(scenario, outcome, bare) for outcome, bare in pairs]

    def unprotected(self, scenario: str) -> Sequence[Outcome]:
        return self.outcomes[self.experiment.arm(scenario, "B0")]

    def estimate(self, arm: Arm, figure: str) -> Estimate | None:
        return estimate(getattr(each, figure) for each in self.measures(arm))

    def difference(self, arm: Arm, other: Arm, figure: str) -> Estimate | None:
        """Paired by seed: both arms met the same incidents and the same faults."""
        ours, theirs = ([getattr(m, figure) for m in self.measures(each)] for each in (arm, other))
        pairs = zip(ours, theirs, strict=True)
        return estimate(a - b for a, b in pairs if a is not None and b is not None)
