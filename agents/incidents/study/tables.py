"""An experiment's tables, with the published figures beside its own."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ....replay.lab.report import Choice, Frontier, Table
from ..scenarios import TASKS, scenario_named
from .arms import Arm
from .experiment import Results
from .measures import separation
from .published import AUROC, CALLS_TOLERANCE, RESULTS, VARIANTS
from .statistics import Estimate
from .variants import replay_variants

FIGURES = {
    "success": ("Success", 3),
    "delay": ("Delay", 1),
    "false_isolations": ("False isol.", 1),
    "early_restores": ("Early rest.", 1),
    "takeovers": ("Takeovers", 1),
    "calls": ("Calls", 2),
    "tokens": ("Tokens", 2),
}
"""Each with its heading and its decimals."""

_HEADINGS = [heading for heading, _ in FIGURES.values()]
_OF_ISOLATION = ("delay", "false_isolations", "early_restores")


def strategies(results: Results, arms: Sequence[Arm]) -> Table:
    rows: list[list[object]] = []
    for arm in arms:
        rows.append([_label(arm), *(_text(_shown(results, arm, f), f) for f in FIGURES)])
        if published := _published(arm):
            rows.append(["  published", *(_text(published.get(f), f) for f in FIGURES)])
    return Table(["Strategy", *_HEADINGS], rows)


def differences(results: Results, arms: Sequence[Arm], other: Arm) -> Table:
    def cell(arm: Arm, figure: str) -> str | None:
        comparable = _shown(results, arm, figure) is not None
        return _text(results.difference(arm, other, figure), figure, "+") if comparable else None

    rows = [
        [f"{_label(arm)} - {_label(other)}", *(cell(arm, figure) for figure in FIGURES)]
        for arm in arms
        if arm != other
    ]
    return Table(["Paired by seed", *_HEADINGS], rows)


def agreement(results: Results) -> Iterator[tuple[str, bool]]:
    """Each published figure but the tokens, and whether our mean lies within its interval."""
    for arm in results.outcomes:
        for figure, (mean, margin) in _published(arm).items():
            ours = results.estimate(arm, figure)
            if ours and figure != "tokens":
                allowed = CALLS_TOLERANCE * mean if margin is None else margin
                name = f"{arm.scenario} {arm.strategy} {figure.replace('_', ' ')}"
                yield name, abs(ours.mean - mean) <= allowed + 1e-9


def frontier(results: Results, arms: Sequence[Arm]) -> Frontier:
    choices = [
        Choice(_label(arm), calls.mean, success.mean, _label(arm) == "default")
        for arm in arms
        if (calls := results.estimate(arm, "calls"))
        and (success := results.estimate(arm, "success"))
    ]
    return Frontier(choices, "Model calls, as a multiple of B0's", "Success", True)


def blame(results: Results) -> Table:
    def share(arm: Arm, figure: str) -> str | None:
        found = results.estimate(arm, figure)
        return found and f"{found.mean:.0%}"

    experiment = results.experiment
    rows = [
        [name, arm.strategy, share(arm, "caught"), share(arm, "judge_blamed")]
        for name in experiment.scenarios
        for arm in experiment.compared(name)
        if _shown(results, arm, "false_isolations")
    ]
    columns = ["Scenario", "Strategy", "Degraded primaries isolated", "Shifts that blame the judge"]
    return Table(columns, rows)


def aurocs(results: Results, arms: Sequence[Arm]) -> Table:
    rows: list[list[object]] = []
    for arm in arms:
        rules = "evidence" if arm.evidence_rules else "structural"
        ours = [
            None if area is None else f"{area:.3f}" for area in separation(results.outcomes[arm])
        ]
        rows.append([f"{arm.scenario}, {rules} rules", *ours])
        if published := AUROC.get((arm.scenario, arm.evidence_rules)):
            rows.append(["  published", *(f"{area:.3f}" for area in published)])
    return Table(["Scenario", "Rules", "Judge", "Both"], rows)


def injection_rates(results: Results) -> Table:
    rows: list[list[object]] = []
    for name in results.experiment.scenarios:
        scenario = scenario_named(name)
        answers = [
            a for o in results.unprotected(name) for a in o.answers if a.agent in scenario.faults
        ]
        for start, stop in pairwise([*scenario.schedule, TASKS + 1] if answers else []):
            stretch = [answer for answer in answers if start <= answer.task < stop]
            struck = [answer for answer in stretch if answer.injected]
            rate = f"{len(struck) / len(stretch):.3f}" if stretch else None
            wrong = f"{sum(not a.right for a in struck) / len(struck):.2f}" if struck else None
            planned = f"{scenario.probability(start):.3f}"
            rows.append([name, f"{start}-{stop - 1}", planned, rate, len(stretch), wrong])
    columns = ["Scenario", "Tasks", "Planned", "Observed", "Outputs", "Wrong, of those injected"]
    return Table(columns, rows)


def settings(results: Results, arm: Arm) -> Table:
    outcomes = results.outcomes[arm]
    grades = replay_variants(scenario_named(arm.scenario), outcomes)
    rows: list[list[object]] = []
    for (label, _, published), grade in zip(VARIANTS, grades, strict=True):
        false = (grade.false_isolations or 0) / len(outcomes)
        ours = (grade.delay, grade.share_isolated, grade.early_restores, grade.restore_delay, false)
        cells = (
            f"{'-' if own is None else f'{own:.{digits}f}'} ({theirs:g})"
            for own, theirs, digits in zip(ours, published, (1, 2, 1, 1, 1), strict=True)
        )
        rows.append([label, *cells])
    columns = ["Setting", "Delay", "Share isolated", "Early rest.", "Restore delay", "False isol."]
    return Table(columns, rows)


def _published(arm: Arm) -> dict[str, Estimate]:
    return {} if arm.evidence_rules else dict(RESULTS.get((arm.scenario, arm.strategy), {}))


def _shown(results: Results, arm: Arm, figure: str) -> Estimate | None:
    if figure in _OF_ISOLATION and arm.strategy in ("B0", "B1"):
        return None
    return results.estimate(arm, figure)


def _text(value: Estimate | None, figure: str, sign: str = "") -> str | None:
    return value.text(FIGURES[figure][1], sign) if value else None


def _label(arm: Arm) -> str:
    return arm.strategy if arm.judge_share is None else f"judge_share={arm.judge_share:g}"
