"""Where in its journal a workflow is, and what a call there does: run, or recall its outcome."""

from __future__ import annotations

import typing
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn, TypeVar

from pydantic import TypeAdapter, ValidationError

from ...streams.brakes.cases import Case
from ...streams.errors import BadInput, describe
from ..calling import Caller
from ..context import Step, current_step
from ..stops import RunStopped, status_after
from .errors import EarlierFailure, Suspended
from .journal import Entry, Journal
from .keeping import freeze, thawed
from .matching import Matcher

T = TypeVar("T")

current_place: ContextVar[Place | None] = ContextVar("sickbay_place", default=None)


class Place:
    """A workflow, or a call within it. It finds the entry of each call that is made from it."""

    def __init__(self, journal: Journal, parent: Place | None = None) -> None:
        self.journal = journal
        self.parent = parent
        self.is_cut_short = False
        self._matcher = Matcher(journal)

    @property
    def path(self) -> str:
        return ""

    def enter(self, name: str, given: str, *, repeatable: bool) -> Visit:
        self.check()
        with self.journal.lock:
            earlier = self._matcher.recall(self.path, name, given)
            entry = earlier or self._matcher.add(self.path, name, given, repeatable=repeatable)
        if not repeatable:
            self.mark_effects()
        return Visit(self, entry, is_new=earlier is None)

    def mark_effects(self) -> None:
        pass

    def check(self) -> None:
        """Nothing more begins in a run that is being suspended."""
        if self.journal.suspension:
            self._leave(self.journal.suspension)

    def insist(self) -> None:
        """Raises the suspension again if it was raised in here, and caught."""
        if self.is_cut_short:
            self.check()

    def suspend(self, case: Case) -> NoReturn:
        waiting = f"run {self.journal.run.id} waits for {case.kind} {case.id}: {case.summary}"
        with self.journal.lock:
            self.journal.suspension = self.journal.suspension or Suspended(waiting, case.id)
        self._leave(self.journal.suspension)

    def _leave(self, suspension: Suspended) -> NoReturn:
        place: Place | None = self
        while place:
            place.is_cut_short, place = True, place.parent
        raise suspension.with_traceback(None)


class Visit(Place):
    """One call of a role, a tool or a model within a workflow."""

    def __init__(self, parent: Place, entry: Entry, *, is_new: bool) -> None:
        super().__init__(parent.journal, parent)
        self.entry = entry
        self.is_new = is_new
        self.result: Any = None
        self._inbox = self.journal.run.link.brakes.inbox

    def __enter__(self) -> None:
        """A suspension waits for the calls that are under way."""
        self.journal.in_flight.add(self.entry.number)

    def __exit__(self, *_: object) -> None:
        self.journal.in_flight.discard(self.entry.number)

    @property
    def path(self) -> str:
        return f"{self.entry.number}.{self.entry.tries}"

    def mark_effects(self) -> None:
        if self.parent and not self.entry.holds_effects:
            self.journal.change(self.entry, holds_effects=True)
            self.parent.mark_effects()

    async def recall(self, function: Callable[..., Any] | None, caller: Caller) -> bool:
        """Whether `result` is there already. Raises what the call raised, or suspends the run."""
        entry = self.entry
        if handover := entry.handover:
            case = await self.consult(caller, self._inbox.open, handover)
            return await self.obey(case, function, caller)
        kept = thawed(entry.value)
        if entry.state == "raised":
            raise kept[0] if kept else EarlierFailure(f"{entry.name} failed before the run waited")
        if entry.state == "returned" and kept:
            self.result = kept[0]
            return True
        if entry.repeatable or entry.holds_effects:
            return False
        if entry.state == "returned":
            await self.hand_over("result_lost", f"{entry.name} ran, but its result is lost", caller)
        if entry.state == "started" and not entry.case_id:
            doubt = f"{entry.name} was started, and nobody knows whether it took effect"
            await self.hand_over("outcome_unknown", doubt, caller)
        return False

    async def obey(self, case: Case, function: Callable[..., Any] | None, caller: Caller) -> bool:
        """Does what a person chose. Returns as `recall` does."""
        journal, entry = self.journal, self.entry
        if case.needs_person:
            self.suspend(case)
        if case.state == "retried":
            fresh = dict.fromkeys(("handover", "case_id", "arguments", "value", "holder", "call"))
            journal.change(entry, state="new", tries=entry.tries + 1, holds_effects=False, **fresh)
            return False
        if case.state != "answered":
            reason = "cancelled" if case.state == "cancelled" else "unanswered"
            stop = RunStopped(reason, f"{case.kind} {case.id} is {case.state}")
            journal.run.leash.stop = journal.run.leash.stop or stop
            journal.run.leash.check(current_step())
        answer = await self.consult(caller, self._inbox.answer, case)
        try:
            self.result = _as_result_of(function, answer)
        except ValidationError as error:
            unfit = f"the answer does not fit what {entry.name} returns: {describe(error)}"
            await self.hand_over("unfit_answer", unfit, caller)
        journal.change(entry, state="returned", value=freeze(self.result), handover=None)
        return True

    async def hand_over(
        self, reason: str, message: str, caller: Caller, step: Step | None = None
    ) -> NoReturn:
        handover = self._inbox.handover(self.journal.run.id, reason, message, step, resumable=True)
        self.journal.change(self.entry, handover=handover)
        self.mark_effects()
        await self.make_durable(caller)
        self.suspend(await self.consult(caller, self._inbox.open, handover))

    async def make_durable(self, caller: Caller) -> None:
        """Comes before a case is opened, so that no case is ever about a run that was not kept."""
        if not self.journal.durable:
            _refuse_what_cannot_be_kept(self.journal)
        await caller.call(self.journal.save)

    async def begin(self, caller: Caller, **fields: object) -> None:
        self.check()
        await self._note(caller, state="started", **fields)

    @asynccontextmanager
    async def ending(self, caller: Caller) -> AsyncGenerator[None]:
        """Around the call itself, which sets `result`."""
        try:
            yield
            self.insist()
        except GeneratorExit:
            # A stream that its reader left is finished, unless the reader was being suspended.
            if not self.journal.suspension:
                await self._note(caller, state="returned", value=freeze(self.result))
            raise
        except Exception as error:
            if self.is_cut_short or status_after(error) == "suspended":
                self.journal.change(self.entry, state="new")
            else:
                await self._note(caller, state="raised", value=_frozen_error(error))
            raise
        await self._note(caller, state="returned", value=freeze(self.result))

    async def consult(self, caller: Caller, question: Callable[..., T], *args: object) -> T:
        """Runs something that blocks on the log."""
        with self.journal.outlasting_outages():
            return await caller.call(partial(question, *args))

    async def _note(self, caller: Caller, **fields: object) -> None:
        """What is safe to repeat can wait for the next page."""
        self.journal.change(self.entry, **fields)
        if self.journal.durable and not self.entry.repeatable:
            await caller.call(self.journal.save)


@contextmanager
def within(place: Place | None) -> Generator[None]:
    token = current_place.set(place)
    try:
        yield
    finally:
        current_place.reset(token)


def _frozen_error(error: BaseException) -> bytes | None:
    frozen = freeze(error)
    return frozen if thawed(frozen) else freeze(EarlierFailure(f"{type(error).__name__}: {error}"))


def _as_result_of(function: Callable[..., Any] | None, answer: object) -> object:
    try:
        adapter = TypeAdapter[object](typing.get_type_hints(function).get("return", Any))
    except Exception:  # The annotation is not one that can be checked.
        return answer
    return adapter.validate_python(answer)


def _refuse_what_cannot_be_kept(journal: Journal) -> None:
    advice = "use plain data, a dataclass or a pydantic model, defined at the top of a module"
    if not thawed(journal.start.arguments):
        raise BadInput(f"the arguments of {journal.start.workflow} cannot be kept; {advice}")
    for entry in journal.entries():
        can_be_redone = entry.repeatable or entry.holds_effects
        if entry.state == "returned" and not can_be_redone and not thawed(entry.value):
            raise BadInput(
                f"the result of {entry.name} cannot be kept while its run waits; {advice}"
            )
