"""One agent's shift, as the five rows of a report's timeline."""

from ...replay.lab.report import Timeline
from .outcome import Outcome
from .scenarios import Scenario


def timeline(title: str, scenario: Scenario, outcome: Outcome) -> Timeline:
    agent = scenario.watched
    tasks = range(1, len(outcome.succeeded) + 1)
    standings = [each for each in outcome.standings if each.agent == agent]
    scores = [each for each in outcome.scores if each.agent == agent]
    marks = [each for each in outcome.marks if each.role == agent]
    return Timeline(
        title=title,
        fault=[(task, scenario.probability(task)) for task in tasks],
        scores=[(each.task, each.score) for each in scores if each.score is not None],
        threshold=outcome.thresholds,
        states={"State": [(each.task, each.state) for each in standings]},
        marks={
            kind: [mark.task for mark in marks if mark.kind == kind]
            for kind in ("Standby", "Takeover", "Probe")
        },
        success=list(zip(tasks, map(float, outcome.succeeded), strict=True)),
    )
