"""Scores that come after a run, credited to the agents that served it."""

import threading
import time
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ..streams.errors import LogUnavailable
from ..streams.events.base import Alert
from ..streams.events.health import Review
from ..streams.events.runs import Output, RunStarted
from ..streams.fold import Logged, decode
from ..streams.forks import ForkAware
from ..streams.topics import OUTPUTS
from .attempt import Attempt
from .link import Link

_REMEMBERED_RUNS = 10_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0


class Credit(NamedTuple):
    """Who served one role in one run. These are fields of `Review`."""

    agent: str
    role: str
    standby: bool
    version: str | None
    epoch: int | None
    step: int
    session: str | None


Credits = dict[str, Credit]
"""By role. Of a role that served more than once, the latest."""


@dataclass(frozen=True, eq=False)
class Score:
    run: str
    role: str | None
    signal: str
    value: float
    time: datetime | None


class Feedback(ForkAware):
    def __init__(self, link: Link) -> None:
        self._link = link
        self._patience = link.review.feedback_patience
        self._recent = OrderedDict[str, Credits]()
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._lock = threading.Lock()
        self._looking = threading.Lock()
        self._waiting: dict[Score, float] = {}
        self._has_thread = False

    def remember(self, used: Attempt) -> None:
        step, member = used.step, used.assignment.member
        credit = Credit(
            member.name,
            step.role,
            member.standby,
            member.version,
            used.assignment.epoch,
            step.number,
            step.run.session,
        )
        with self._lock:
            self._recent.setdefault(step.run.id, {})[step.role] = credit
            if len(self._recent) > _REMEMBERED_RUNS:
                self._recent.popitem(last=False)

    def submit(self, score: Score) -> None:
        """Never blocks: a run that this process does not remember is looked up later."""
        with self._lock:
            if self._credit(score, self._recent.get(score.run, {})):
                return
            self._waiting[score] = time.monotonic() + self._patience
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._work, name="sickbay-feedback", daemon=True).start()
        self._link.client.before_close(self._look_up_a_last_time)

    def look_up(self, *, last_try: bool = False) -> None:
        """One pass over the log for all that is waiting."""
        with self._looking:
            with self._lock:
                waiting = dict(self._waiting)
            if not waiting:
                return
            try:
                runs, trouble = self._find({score.run for score in waiting}), None
            except LogUnavailable as error:
                runs, trouble = {}, str(error)
            for score, deadline in waiting.items():
                if not self._credit(score, runs.get(score.run, {})):
                    if not last_try and (trouble or time.monotonic() < deadline):
                        continue
                    self._give_up(score, trouble or "the log shows no output that was used")
                with self._lock:
                    del self._waiting[score]

    def _look_up_a_last_time(self) -> None:
        self.look_up(last_try=True)

    def _work(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            self.look_up()
            with self._lock:
                if not self._waiting:
                    self._has_thread = False
                    return

    def _find(self, ids: Collection[str]) -> dict[str, Credits]:
        runs: dict[str, Credits] = {}
        sessions: dict[str, str | None] = {}
        batches = self._link.client.log.find(OUTPUTS, [id.encode() for id in ids])
        records = (record for batch in batches for record in decode(batch))
        for event in (record.event for record in records if isinstance(record, Logged)):
            if event.group != self._link.group:
                continue
            if isinstance(event, RunStarted):
                sessions[event.run] = event.session
            elif isinstance(event, Output) and event.used:
                served = (event.agent, event.role, event.standby, event.version, event.epoch)
                credit = Credit(*served, event.step, sessions.get(event.run))
                runs.setdefault(event.run, {})[event.role] = credit
        return runs

    def _credit(self, score: Score, credits: Credits) -> bool:
        due = [credit for role, credit in credits.items() if score.role in (None, role)]
        for credit in due:
            review = Review(
                group=self._link.group,
                time=score.time,
                task=score.run,
                signal=score.signal,
                score=score.value,
                **credit._asdict(),
            )
            self._link.send(review)
        return bool(due)

    def _give_up(self, score: Score, why: str) -> None:
        place = f"role {score.role} in run {score.run}" if score.role else f"run {score.run}"
        message = f"{score.signal}={score.value:g} for {place} was credited to nobody: {why}."
        group = self._link.group
        self._link.send(
            Alert(group=group, kind="unmatched_feedback", run=score.run, message=message)
        )
