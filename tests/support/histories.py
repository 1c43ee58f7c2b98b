"""Histories to replay: score files, and logs written by agents that follow their routes."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from typer.testing import CliRunner

from sickbay.cli.main import build
from sickbay.streams.embedded import advance
from sickbay.streams.events.health import Override, Review, Route, SettingsApplied
from sickbay.streams.health.processor import HealthProcessor
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring
from sickbay.streams.topics import DECISIONS, message
from support.logs import logged

START = datetime(2026, 3, 2, tzinfo=UTC)
WINDOW = {"detector": "window"}


def sickbay(*arguments):
    """Runs a command in this process, and returns what it printed."""
    result = CliRunner().invoke(build(), [str(word) for word in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def score_file(header, rows, name="scores.csv"):
    lines = [header, *(",".join("" if cell is None else str(cell) for cell in row) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n", "utf-8")
    return name


def noisy_rows(seed, groups=3, tasks=100, degraded=range(31, 81)):
    """(group, agent, task, score), in which the agent `a` fails most of the `degraded` tasks."""
    rng = random.Random(seed)
    return [
        (f"g{group}", agent, task, 0.3 if rng.random() < failing else 1)
        for task in range(1, tasks + 1)
        for group in range(groups)
        for agent in "abc"
        for failing in [0.7 if agent == "a" and task in degraded else 0.08]
    ]


def minute(number):
    return START + timedelta(minutes=number)


class LiveGroup:
    """Writes to the embedded log and lets the monitor decide, as a running system would."""

    def __init__(self, name="g", **health):
        self.name, self.settings, self.task = name, load_settings(), 0
        self.apply(**WINDOW | health)

    def write(self, *events):
        with closing(open_log(self.settings)) as log:
            log.append([message(event) for event in events])
            advance(log, [HealthProcessor(self.settings, monitor=False)])

    def sign(self, event):
        return Keyring(self.settings).sign(event)

    def apply(self, **health):
        settings = load_settings(health=health).group_health(self.name)
        self.write(self.sign(SettingsApplied(group=self.name, by="ada", settings=settings)))

    def override(self, action, agent="a"):
        self.write(self.sign(Override(group=self.name, by="ada", agent=agent, action=action)))

    def review(self, score, agent="a", **fields):
        task = {"task": f"t{self.task}", "time": minute(self.task)}
        return Review(group=self.name, agent=agent, score=score, **task | fields)

    def serve(self, *scores):
        """A task for each score. Once `a` is isolated, `b` stands by and every third is a probe."""
        waited = 0
        for score in scores:
            self.task += 1
            route = next((r for r in reversed(self.decisions()) if r.agent == "a"), None)
            own = {"role": "answer", "epoch": route.epoch if route else 0}
            if route is None or route.serving:
                self.write(self.review(score, **own))
                continue
            waited += 1
            probes = [self.review(score, mode="probe", **own)] if waited % 3 == 0 else []
            self.write(self.review(1, "b", role="answer", standby=True), *probes)

    def decisions(self):
        events = logged(DECISIONS, self.settings)
        return [event for event in events if isinstance(event, Route) and event.group == self.name]
