"""An experiment's report."""

from collections.abc import Iterator

from ....replay.lab.report import Figure, Report, Section
from ..scenarios import DEGRADED, TASKS, scenario_named
from ..team import Models
from ..timeline import timeline
from . import tables
from .experiment import Results

_KEY = (
    f"Means with 95% intervals. Success is in tasks {DEGRADED[0]} to {DEGRADED[-1]}, and delay is "
    "tasks to isolation. Isolations, restores and takeovers are per shift, and calls and tokens "
    "are multiples of B0's."
)


def report(results: Results, models: Models) -> Report:
    experiment = results.experiment
    seeds, rules = experiment.seeds, "evidence" if experiment.evidence_rules else "structural"
    return Report(
        kind="Experiment",
        title=f"{', '.join(experiment.scenarios)} with the {models.label}",
        summary=f"Seeds {seeds[0]} to {seeds[-1]}, {TASKS} tasks each, {rules} rules. {_KEY}",
        caveat=models.caveat,
        figures=list(_agreement(results)),
        sections=[
            *(section for name in experiment.scenarios for section in _scenario(results, name)),
            *_checks(results),
        ],
    )


def _agreement(results: Results) -> Iterator[Figure]:
    if checks := dict(tables.agreement(results)):
        outside = [name for name, inside in checks.items() if not inside]
        yield Figure(
            "Inside the published intervals",
            f"{len(checks) - len(outside)} of {len(checks)}",
            f"outside: {', '.join(outside)}" if outside else "",
        )


def _scenario(results: Results, name: str) -> Iterator[Section]:
    experiment, scenario = results.experiment, scenario_named(name)
    compared, sampled = experiment.compared(name), experiment.sampled(name)
    arms, window = compared + sampled, experiment.arm(name, "B3")
    yield Section(f"{name}: {scenario.story}", blocks=[tables.strategies(results, arms)])
    if window in arms:
        yield Section(f"{name}: against B3", blocks=[tables.differences(results, arms, window)])
    yield Section(f"{name}: cost against success", blocks=[tables.frontier(results, arms)])
    charts = [
        timeline(f"{scenario.watched} under {arm.strategy}", scenario, results.outcomes[arm][0])
        for arm in compared
        if arm.strategy in ("B3", "default")
    ]
    if charts:
        yield Section(f"{name}: seed {experiment.seeds[0]}, task by task", blocks=charts)


def _checks(results: Results) -> Iterator[Section]:
    if (blame := tables.blame(results)).rows:
        yield Section("Who was blamed", blocks=[blame])
    reviewed = results.experiment.fully_reviewed()
    if faulty := [arm for arm in reviewed if scenario_named(arm.scenario).faults]:
        text = "Under B1, injected outputs that were wrong against all that were right."
        yield Section("AUROC of the review", text, [tables.aurocs(results, faulty)])
    if (rates := tables.injection_rates(results)).rows:
        yield Section("Injection rates", "Under B0, over all seeds.", [rates])
    for arm in reviewed:
        if arm.scenario == "D1" and not arm.evidence_rules:
            text = (
                "The scores of D1 under B1, replayed. Below the third row, each changes one thing "
                "in B3. Means over the seeds; in brackets, the study's single recorded run."
            )
            yield Section("Other settings", text, [tables.settings(results, arm)])
