"""The demo: the same incidents, handled with a supervisor's protection and without it."""

import itertools
import threading
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ...replay.lab.report import Command, Figure, Report, Section, Table, write_report
from ...streams.events.health import Route, State
from ...streams.settings import Settings
from .. import Supervisor
from .injector import task_of
from .jobs import JOBS
from .scenarios import DEGRADED, Scenario
from .shift import Shift, scratch_supervisor
from .team import Models
from .timeline import timeline


class Demo:
    def __init__(
        self, bay: Supervisor, bare: Supervisor, models: Models, scenario: Scenario, seed: int
    ) -> None:
        self.scenario = scenario
        self.models = models
        self.settings = bay.settings
        self.group = bay.group
        self.protected = Shift(bay, models, scenario, seed)
        self.unprotected = Shift(bare, models, scenario, seed)
        self.states: dict[str, list[State]] = {job.name: [] for job in JOBS}
        """For each primary, its state after each task."""
        self.changes: list[Route] = []
        bay.routes.on_change(self._note)

    def advance(self) -> list[Route]:
        """Handles one more incident both ways. Returns the changes of state that it caused."""
        seen = len(self.changes)
        self.protected.work()
        self.unprotected.work()
        for agent, states in self.states.items():
            route = self.protected.bay.route(agent)
            states.append(route.state if route else "NORMAL")
        return self.changes[seen:]

    def keep_working(self, stop: threading.Event, pause: float = 1) -> None:
        """Live traffic, in which the fault comes round again every hundred tasks."""
        while not stop.wait(pause):
            self.protected.work()
            self.protected.forget()

    @property
    def stretch(self) -> range:
        """The tasks that the two ways are compared on: the degraded ones, if it got that far."""
        done = len(self.unprotected.succeeded)
        return DEGRADED if done >= DEGRADED[-1] else range(1, done + 1)

    @property
    def next_commands(self) -> list[str]:
        where = f"WHERE \\\"group\\\" = '{self.group}'"
        return [
            f'sickbay sql "SELECT task, agent, state, reason FROM decisions {where}"',
            f"sickbay replay --group {self.group} --detector window",
            "sickbay experiment",
        ]

    def figures(self) -> list[Figure]:
        protected, unprotected = self.protected.outcome(), self.unprotected.outcome()
        tasks = f"in tasks {self.stretch[0]} to {self.stretch[-1]}"
        return [
            Figure("Success without sickbay", f"{unprotected.success(self.stretch):.0%}", tasks),
            Figure("Success with sickbay", f"{protected.success(self.stretch):.0%}", tasks),
            Figure("Takeovers", protected.takeovers, "steps that a standby redid"),
            Figure(
                "Model calls",
                f"{protected.calls / unprotected.calls:.2f}x",
                "as many as without, for judges, takeovers and probes",
            ),
        ]

    def write_report(self, figures: list[Figure]) -> Path:
        chart = timeline(self.scenario.watched, self.scenario, self.protected.outcome())
        rows = [(task_of(c.task or "0"), c.agent, c.state, c.reason) for c in self.changes]
        report = Report(
            kind="Demo",
            title=f"{self.scenario.name}: {self.scenario.story}",
            summary="Six agents handle the same IT incidents, with protection and without.",
            caveat=self.models.caveat,
            figures=figures,
            sections=[
                Section("Timeline", blocks=[chart]),
                Section("Decisions", blocks=[Table(("Task", "Agent", "State", "Why"), rows)]),
                Section("Try next", blocks=[*map(Command, self.next_commands)]),
            ],
        )
        path = self.settings.data_dir / "reports" / f"{self.group}.html"
        write_report(report, path)
        return path

    def _note(self, route: Route) -> None:
        if route.group == self.group and route.state != route.previous:
            self.changes.append(route)


@contextmanager
def open_demo(
    settings: Settings, group: str, models: Models, scenario: Scenario, seed: int
) -> Generator[Demo]:
    """Only the protected side is written to the user's log."""
    with Supervisor(group, settings) as bay, scratch_supervisor(group, strategy="B0") as bare:
        yield Demo(bay, bare, models, scenario, seed)


def unused_group(routes: list[Route]) -> str:
    """Each demo has a group of its own, so that it starts with healthy agents."""
    used = {route.group for route in routes}
    return next(name for n in itertools.count(1) if (name := f"demo{n}") not in used)
