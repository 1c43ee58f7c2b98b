"""Functions whose runs can wait for a person without holding a process."""

import asyncio
import inspect
import time
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from ...streams.brakes.holds import Hold
from ...streams.brakes.vault import Erased
from ...streams.errors import BadInput
from ...streams.outage import logger
from ..calling import ASYNC, BLOCKING, Caller, drive
from ..checks import name_of
from ..context import Run, as_name, current_run, current_step, inside
from ..inputs import Function, Parameters
from ..link import Link
from ..role import is_kind
from ..stops import Interruption
from .approval import pause
from .errors import Suspended
from .fingerprints import fingerprint
from .journal import Journal, Page, Start, read_pages
from .keeper import Tenure
from .keeping import freeze, thaw
from .places import Place, current_place, within

_SIBLING_SECONDS = 60


class _Taken(NamedTuple):
    tenure: Tenure
    pages: list[Page]
    start: Start


class Workflow:
    def __init__(self, link: Link, name: str | None, function: Function) -> None:
        self.name = as_name(name or name_of(function), "a workflow's name")
        self.asynchronous = is_kind(function, inspect.iscoroutinefunction)
        self._link = link
        self._brakes = link.brakes
        self._function = function
        self._parameters = Parameters(function, ())
        if is_kind(function, inspect.isgeneratorfunction, inspect.isasyncgenfunction):
            raise BadInput(f"{self.name} is a generator, and nobody would read it after a restart")
        if self._parameters.names[:1] in (["self"], ["cls"]):
            raise BadInput(f"register {self.name} on its object: bay.workflow(it.{self.name})")

    @property
    def is_ready(self) -> bool:
        return self._brakes.has_loaded(self._function)

    async def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], caller: Caller) -> Any:
        step = current_step()
        if current_place.get() or (step and not step.serves):
            return await caller.resolve(self._function(*args, **kwargs))
        given = fingerprint([self.name, self._parameters.bind(args, kwargs).shown])
        self._brakes.loaded_at = 0
        if self.asynchronous:
            self._brakes.loop = asyncio.get_running_loop()
        run, owns_run = Run.join(self._link, current_run())
        tenure = Tenure.first(
            run.link.group, run.id, self._brakes.vault.digest(given.encode()), self.name
        )
        start = Start(
            workflow=self.name,
            arguments=freeze((args, kwargs)),
            session=run.session,
            requester=run.requester,
        )
        with run.lifetime() if owns_run else nullcontext(), inside(run, step):
            taken = None if owns_run else await self._take_unfinished(run, tenure, caller)
            journal = (
                self._restored(run, taken)
                if taken
                else Journal(self._brakes.keeper, run, tenure, start)
            )
            return await self._carry_out(journal, args, kwargs, caller)

    def resume(self, hold: Hold) -> None:
        """Blocks until the run ends or waits again. Does nothing if another process takes it."""
        if not (taken := self._take(hold)):
            return
        run = Run(self._link, hold.run, taken.start.session, taken.start.requester)
        journal = self._restored(run, taken)
        try:
            if self.asynchronous:
                self._brakes.finish(self._go_on(journal, ASYNC))
            else:
                drive(self._go_on(journal, BLOCKING))
        finally:
            journal.abandon()

    def is_due(self, hold: Hold) -> bool:
        if not hold.waits_for:
            return hold.until <= time.time() * 1000
        ledger = self._brakes.inbox.ledger
        case = ledger.get(hold.waits_for)
        ledger.tick([case] if case else [])
        return case is None or not case.needs_person

    async def _go_on(self, journal: Journal, caller: Caller) -> None:
        run = journal.run
        try:
            with run.lifetime(), inside(run, None):
                args, kwargs = thaw(journal.start.arguments or b"")
                await self._carry_out(journal, args, kwargs, caller)
        except Suspended:
            pass
        except Exception as error:
            trace = None if isinstance(error, Interruption) else error
            logger.warning("sickbay: run %r ended with %r", run.id, str(error), exc_info=trace)

    async def _carry_out(
        self, journal: Journal, args: tuple[Any, ...], kwargs: dict[str, Any], caller: Caller
    ) -> Any:
        leash = journal.run.leash
        try:
            try:
                with within(Place(journal)):
                    await self._brakes.know_kills(caller)
                    leash.check(current_step())
                    result = await caller.resolve(self._function(*args, **kwargs))
            except Exception:
                await self._leave(journal, caller)
                raise
            await self._leave(journal, caller)
            return result
        except Suspended as suspension:
            leash.stop = leash.stop or suspension
            raise
        except BaseException as error:
            if journal.durable and not isinstance(error, Exception):
                leash.stop = Suspended(f"run {journal.run.id} goes on in another process")
            raise
        finally:
            journal.abandon()

    async def _leave(self, journal: Journal, caller: Caller) -> None:
        """Raises the run's suspension, even one that the workflow has caught."""
        suspension = None if journal.run.leash.stop else journal.suspension
        deadline = time.monotonic() + _SIBLING_SECONDS
        while suspension and journal.in_flight and time.monotonic() < deadline:
            await pause(caller, 0.02)
        if journal.durable:
            await caller.call(partial(journal.release, suspension and suspension.case_id))
        if suspension:
            raise suspension from None

    async def _take_unfinished(self, run: Run, tenure: Tenure, caller: Caller) -> _Taken | None:
        """A second call with the same run id and input is the same run, for as long as it lasts."""
        keeper = self._brakes.keeper
        if not keeper.has_looked:
            await caller.call(keeper.look)
        if not keeper.find(tenure):
            return None
        await caller.call(keeper.refresh)
        if not (hold := keeper.find(tenure)):
            return None
        if taken := await caller.call(partial(self._take, hold)):
            return taken
        run.leash.stop = Suspended(
            f"run {run.id} has begun already, and will go on", hold.waits_for
        )
        raise run.leash.stop

    def _take(self, hold: Hold) -> _Taken | None:
        inbox, keeper, tenure = self._brakes.inbox, self._brakes.keeper, Tenure.after(hold)
        inbox.ledger.refresh()
        if not self.is_due(hold):
            return None
        case = inbox.ledger.get(hold.waits_for or "")
        if case and case.state == "approved" and (obstacle := inbox.obstacle(case)):
            logger.warning("sickbay: run %r cannot go on yet: %s", hold.run, obstacle)
            return None
        try:
            # Read first, so that a process which cannot carry the run on leaves it to others.
            pages = read_pages(keeper, hold)
        except Erased:
            self._end_erased(tenure)
            return None
        start = pages[0].start
        if not start or start.workflow != self.name:
            raise BadInput(f"the journal of run {hold.run} is not one of {self.name}")
        thaw(start.arguments or b"")
        if not (taken := keeper.take(tenure)):
            return None
        try:
            return _Taken(
                tenure, pages if taken.pages == hold.pages else read_pages(keeper, taken), start
            )
        except BaseException:
            keeper.stop_renewing(tenure)
            raise

    def _restored(self, run: Run, taken: _Taken) -> Journal:
        run.requester = taken.start.requester
        journal = Journal(self._brakes.keeper, run, taken.tenure, taken.start)
        journal.restore(taken.pages)
        return journal

    def _end_erased(self, tenure: Tenure) -> None:
        keeper = self._brakes.keeper
        if keeper.take(tenure) and keeper.release(tenure, None):
            with Run(self._link, tenure.run).lifetime() as run:
                run.leash.stop = Interruption("erased", "what it needed to go on was erased")
