"""The run and the step that the present code is part of."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from ..streams.errors import BadInput
from ..streams.events.health import StepMode
from ..streams.events.runs import RunEvent, RunFinished, RunStarted
from .models import observing
from .stops import Interruption, status_after

if TYPE_CHECKING:
    from .link import Link, Standing
    from .role import Role
    from .router import Plan

Purpose = Literal["agent", "judge", "committee"]

_position: ContextVar[tuple[Run | None, Step | None]] = ContextVar("sickbay", default=(None, None))


class Run:
    """One pass of one input through a workflow."""

    def __init__(
        self,
        link: Link,
        id: str | None = None,
        session: str | None = None,
        requester: str | None = None,
    ) -> None:
        self.link = link
        self.id = id or uuid.uuid4().hex
        self.is_named = id is not None
        self.session = session
        self.requester = requester
        """The person on whose behalf it runs, who may not approve its actions."""
        self.leash = link.brakes.leash(self.id)
        self.last_step_number = 0
        self.status = "running"
        """In the end `succeeded`, `failed`, `cancelled`, `suspended` or a stop's reason."""
        self.plans: dict[Role, Plan] = {}
        self.failed_roles: set[str] = set()
        self.paused: set[str] = set()
        """What waits for a person in a framework that returns, and does not raise, to pause."""
        self._standings: dict[str, Standing] = {}
        self._guests: dict[Link, Run] = {}
        self._step_numbers = itertools.count(1)

    def __str__(self) -> str:
        return self.id

    @staticmethod
    def join(link: Link, current: Run | None) -> tuple[Run, bool]:
        """The run that a step belongs to, and whether it was made for that step alone."""
        if current is None:
            return Run(link), True
        if current.link is link:
            return current, False
        # Another supervisor's run: the same task, with routes and steps of its own in this group.
        guest = Run(link, current.id, current.session, current.requester)
        guest.is_named = current.is_named
        return current._guests.setdefault(link, guest), False

    def standing(self, agent: str) -> Standing:
        """A run keeps the routes that it found at its first step."""
        if not self._standings:
            self._standings = {name: self.link.standing(name) for name in list(self.link.roles)}
        return self._standings.get(agent) or self.link.standing(agent)

    def next_step_number(self) -> int:
        self.last_step_number = number = next(self._step_numbers)
        return number

    def number_steps_after(self, number: int) -> None:
        self.last_step_number, self._step_numbers = number, itertools.count(number + 1)

    def log(
        self, kind: type[RunEvent], payloads: Mapping[str, object] | None = None, **fields: Any
    ) -> None:
        """Adds an event to the run's audit trail."""
        event = kind(group=self.link.group, run=self.id, time=datetime.now(UTC), **fields)
        self.link.send(event, payloads)

    @contextmanager
    def lifetime(self) -> Generator[Run]:
        """Logs the run's start, and its final status."""
        self.log(RunStarted, session=self.session)
        try:
            yield self
        except BaseException as error:
            self.status = status_after(error)
            raise
        else:
            self.status = "suspended" if self.paused else "succeeded"
        finally:
            # A stop is the run's status even if its code caught it.
            self.status = self.leash.stop.reason if self.leash.stop else self.status
            self.log(RunFinished, status=self.status)


@dataclass(slots=True)
class Step:
    """One agent's try at one call of a role, or a judge's look at it."""

    run: Run
    number: int
    role: str
    agent: str
    mode: StepMode
    purpose: Purpose = "agent"
    parent: Step | None = None
    """The step whose agent called this role."""
    repeatable: bool = True
    bad_input: bool = False
    """Another role failed earlier in the run, or when this agent called it."""
    confidence: float | None = None
    reasoning: str | None = None
    is_abandoned: bool = False
    """It has ended in an error, though a plain function that timed out may still be running."""
    excuse: Interruption | None = None
    """Set while it waits for a person, since a timeout then is not the agent's doing."""

    @property
    def serves(self) -> bool:
        """False for probes, trials and judges, whose work never goes downstream."""
        return self.purpose == "agent" and self.mode in ("live", "takeover")

    def forbid_takeover(self) -> None:
        """Something has happened in this step that must not happen twice."""
        for step in self.lineage():
            step.repeatable = False

    def lineage(self) -> list[Step]:
        """This step, and those that it is part of."""
        return [self, *self.parent.lineage()] if self.parent else [self]


def current_run() -> Run | None:
    return _position.get()[0]


def current_step() -> Step | None:
    return _position.get()[1]


def report(*, confidence: float | None = None, reasoning: str | None = None) -> None:
    """Called by an agent, to record how sure it is of its output (0 to 1), and why."""
    if confidence is not None and not 0 <= confidence <= 1:
        raise ValueError(f"a confidence runs from 0 to 1, not {confidence!r}")
    if step := current_step():
        step.confidence = step.confidence if confidence is None else confidence
        step.reasoning = step.reasoning if reasoning is None else reasoning


@contextmanager
def inside(run: Run, step: Step | None) -> Generator[None]:
    """Makes these the current run and step, and watches the model calls made meanwhile."""
    token = _position.set((run, step))
    try:
        with observing(run.link.brakes.watch_model_call):
            yield
    finally:
        _position.reset(token)


def as_name(value: object, what: str) -> str:
    """Ids come as numbers and UUIDs as well as text."""
    name = str(value)
    # An object's address names nothing that another process, or a person, could find.
    if value is None or (not isinstance(value, str) and " at 0x" in name):
        raise BadInput(f"{what} must be text or a number, not {name}")
    if not 0 < len(name) <= 256:
        raise BadInput(f"{what} must have 1 to 256 characters, not {len(name)}")
    return name
