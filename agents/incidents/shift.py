"""A shift: the team works through seeded incidents, one at a time, while a scenario plays out."""

import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from ...streams.events.base import Event
from ...streams.fold import Logged, decode
from ...streams.log.scan import scan
from ...streams.settings import Settings, merge
from ...streams.topics import ALERTS, DECISIONS, OUTPUTS, REVIEWS
from .. import RunStopped, Supervisor
from ..models import BadReply
from .generator import generate
from .injector import Injector, run_id
from .outcome import Outcome
from .scenarios import Scenario
from .team import Models, Team

_TOPICS = (REVIEWS, OUTPUTS, DECISIONS, ALERTS)
_PATIENCE = 600
"""Seconds. A real model's probes can be slow."""

REPEATABLE: dict[str, Any] = {"mode": "enforce", "review": {"simulation": True}}
"""Settings under which nothing depends on the clock, which a simulation outruns."""


class Shift:
    def __init__(
        self,
        bay: Supervisor,
        models: Models,
        scenario: Scenario,
        seed: int,
        evidence_rules: bool = False,
    ) -> None:
        self.bay = bay
        self.succeeded: list[bool] = []
        self._thresholds: list[tuple[int, float]] = []
        self._watched = scenario.watched
        self._seed = seed
        self._injector = Injector(scenario, seed)
        self._team = Team(bay, models, self._injector, evidence_rules)
        self._start = bay.client.log.ends(_TOPICS)

    def work(self) -> bool:
        """Handles the next incident and waits for what is decided about it. True on success."""
        task = len(self.succeeded) + 1
        incident, truth = generate(self._seed, task)
        if route := self.bay.route(self._watched):
            self._thresholds.append((task, route.threshold))
        try:
            with self.bay.run(run_id(self.bay.group, task)):
                report = self._team.handle(incident)
        except (RunStopped, BadReply):
            report = None
        self.bay.settle(_PATIENCE)
        self.succeeded.append(report is not None and truth.confirms(report))
        return self.succeeded[-1]

    def forget(self) -> None:
        """Drops its records, for a shift that never ends and so is never scored."""
        self._injector.attempts.clear()
        self._thresholds.clear()

    def outcome(self) -> Outcome:
        outcome = Outcome(succeeded=self.succeeded, thresholds=self._thresholds)
        outcome.add_answers(self._seed, self._injector.attempts)
        outcome.add_events(event for event in self._logged() if event.group == self.bay.group)
        return outcome

    def _logged(self) -> Iterator[Event]:
        log = self.bay.client.log
        for batch in scan(log, log.ends(_TOPICS), self._start):
            yield from (each.event for each in decode(batch) if isinstance(each, Logged))


@contextmanager
def scratch_supervisor(group: str, **settings: Any) -> Generator[Supervisor]:
    """One with a log of its own that is thrown away, and none of the user's settings."""
    with tempfile.TemporaryDirectory(prefix="sickbay-") as folder:
        fixed = {"data_dir": folder, "capture": {"payloads": False}}
        with Supervisor(group, Settings.model_validate(merge(REPEATABLE, fixed, settings))) as bay:
            yield bay
