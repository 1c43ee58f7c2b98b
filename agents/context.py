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
from ..streams.events.runs import ModelCall, RunEvent, RunFinished, RunStarted
from .models import Call, observing
from .stops import interruption_in, is_pause

if TYPE_CHECKING:
    from .link import Link, Standing
    from .router import Plan

Purpose = Literal["agent", "judge", "committee"]

_position: ContextVar[tuple[Run | None, Step | None]] = ContextVar("sickbay", default=(None, None))


class Run:
    """One pass of one input through a workflow."""

    def __init__(self, link: Link, id: str, session: str | None = None) -> None:
        self.link = link
        self.id = id
        self.session = session
        self.status = "running"
        """In the end `succeeded`, `failed`, `cancelled`, `suspended` or a stop's reason."""
        self.plans: dict[str, Plan] = {}
        self.failed_roles: set[str] = set()
        self._standings: dict[str, Standing] = {}
        self._guests: dict[Link, Run] = {}
        self._step_numbers = itertools.count(1)

    @staticmethod
    def join(link: Link, current: Run | None) -> tuple[Run, bool]:
        """The run that a step belongs to, and whether it was made for that step alone."""
        if current is None:
            return Run(link, uuid.uuid4().hex), True
        if current.link is link:
            return current, False
        # Another supervisor's run: the same task, with routes and steps of its own in this group.
        return current._guests.setdefault(link, Run(link, current.id, current.session)), False

    def standing(self, agent: str) -> Standing:
        """A run keeps the routes that it found at its first step."""
        if not self._standings:
            self._standings = {name: self.link.standing(name) for name in list(self.link.roles)}
        return self._standings.get(agent) or self.link.standing(agent)

    def next_step_number(self) -> int:
        return next(self._step_numbers)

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
            self.status = _status_after(error)
            raise
        else:
            self.status = "succeeded"
        finally:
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

    @property
    def serves(self) -> bool:
        """False for probes, trials and judges, whose work never goes downstream."""
        return self.purpose == "agent" and self.mode in ("live", "takeover")

    def forbid_takeover(self) -> None:
        """Something has happened in this step that must not happen twice."""
        self.repeatable = False
        if self.parent:
            self.parent.forbid_takeover()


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
    """Makes these the current run and step, and logs the model calls made meanwhile."""
    token = _position.set((run, step))
    try:
        with observing(_log_model_call):
            yield
    finally:
        _position.reset(token)


def as_name(value: object, what: str) -> str:
    """Ids come as numbers and UUIDs as well as text."""
    name = str(value)
    if not 0 < len(name) <= 256:
        raise BadInput(f"{what} must have 1 to 256 characters, not {len(name)}")
    return name


def _status_after(error: BaseException) -> str:
    if interruption := interruption_in(error):
        return interruption.reason
    if is_pause(error):
        return "suspended"
    return "failed" if isinstance(error, Exception) else "cancelled"


@contextmanager
def _log_model_call(call: Call) -> Generator[None]:
    run, step = _position.get()
    try:
        yield
    finally:
        if run:
            run.log(ModelCall, _payloads_of(call), **_fields_of(call), **_place_of(step))


def _place_of(step: Step | None) -> dict[str, Any]:
    if step is None:
        return {}
    return {"step": step.number, "agent": step.agent, "mode": step.mode, "purpose": step.purpose}


def _fields_of(call: Call) -> dict[str, Any]:
    return {
        "model": call.model,
        "simulated": call.simulated,
        "input_tokens": call.reply and call.reply.input_tokens,
        "output_tokens": call.reply and call.reply.output_tokens,
        "error": call.error and type(call.error).__name__,
        "seconds": call.seconds,
    }


def _payloads_of(call: Call) -> dict[str, object]:
    payloads = {
        "request": call.request.messages,
        "response": call.reply and call.reply.text,
        "reasoning": call.reply and call.reply.reasoning,
        "error": call.error and str(call.error),
    }
    return {name: payload for name, payload in payloads.items() if payload is not None}
