"""Getting the right to run one action once.

A call waits in one of three ways: in a workflow it suspends its run, under `without_waiting` it
raises and is called again later, and anywhere else it stays where it is.
"""

import asyncio
import hashlib
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NoReturn

from ...streams.brakes.cases import Case
from ...streams.errors import BadInput
from ...streams.outage import logger
from ..calling import Caller
from ..context import Run, as_name, current_step
from ..inputs import Inputs
from .errors import ActionRejected, Suspended
from .inbox import Action, Ending, new_id
from .keeping import freeze, thawed
from .places import Visit
from .tools import Tool

approval_key: ContextVar[str | None] = ContextVar("sickbay_approval_key", default=None)

_POLL_SECONDS = 0.1


@contextmanager
def without_waiting(key: object) -> Generator[None]:
    """A tool that is not yet approved raises `Suspended`. Call it again under the same key."""
    token = approval_key.set(as_name(key, "an approval's key"))
    try:
        yield
    finally:
        approval_key.reset(token)


class Approval:
    def __init__(self, run: Run, tool: Tool, inputs: Inputs, call: str, key: str | None) -> None:
        self.inputs = inputs.copy()
        """What is put up for approval, and what then runs. The caller cannot change it."""
        self.call = call
        self._run = run
        self._tool = tool
        self._key = key
        self._step = current_step()
        self._inbox = run.link.brakes.inbox
        self._holder = new_id()
        self._case_id = self._derived_id(key) if key else new_id()

    def request(self) -> Case:
        """Blocks. Asking again opens nothing new."""
        case, is_new = self._inbox.request(self._action(), self._case_id, self.call)
        self.call = getattr(case.request, "call", self.call)
        if is_new and self._tool.irreversible:
            message = f"{self._tool.name} is irreversible, so a person decides"
            self._run.leash.note("human_required", message, self._step, self._tool.name)
        return case

    async def claim(self, visit: Visit | None, caller: Caller, check: Callable[[], None]) -> bool:
        """True once the action may run. False if a person gave `visit` its result instead."""
        if visit:
            return await self._claim_in_workflow(visit, caller, check)
        while True:
            case = await caller.call(self.request)
            if case.state == "pending" and self._key:
                raise self._suspension(case)
            if case.state == "pending":
                await self._wait(case, caller, check)
            elif case.state != "approved":
                self._reject(case)
            elif obstacle := await caller.call(partial(self._inbox.obstacle, case)):
                raise ActionRejected(f"{self._tool.name} was not run: {obstacle}", case.id)
            elif await caller.call(partial(self._take, case, check)):
                return True

    def report(self, state: Ending, error: Exception | None) -> None:
        self._inbox.report(self._case_id, self._holder, state, error)

    async def _claim_in_workflow(
        self, visit: Visit, caller: Caller, check: Callable[[], None]
    ) -> bool:
        name = self._tool.name
        while True:
            await self._enter_in_journal(visit, caller)
            case = await visit.consult(caller, self.request)
            match case.state:
                case "pending":
                    visit.suspend(case)
                case "denied" | "expired":
                    self._reject(case)
                case "approved":
                    if await visit.consult(caller, self._inbox.obstacle, case):
                        visit.suspend(case)
                    await visit.begin(caller, holder=self._holder)
                    if await visit.consult(caller, self._take, case, check):
                        return True
                case "claimed":
                    # Whoever claimed it has lost the run, and may or may not have acted.
                    await visit.consult(caller, self._inbox.doubt, case)
                case "executed" | "failed":
                    lost = f"{name} has {case.state}, but its result did not reach the run"
                    await visit.hand_over("result_lost", lost, caller, self._step)
                case _:
                    if await visit.obey(case, self._tool.function, caller):
                        return False

    async def _enter_in_journal(self, visit: Visit, caller: Caller) -> None:
        entry = visit.entry
        arguments = entry.arguments or freeze(self.inputs.shown)
        if not (kept := thawed(arguments)):
            advice = "define their classes at the top of a module"
            raise BadInput(f"the arguments of {self._tool.name} cannot be kept; {advice}")
        self.inputs = self.inputs.replaced(kept[0])
        if not entry.case_id:
            self._action()  # What cannot be shown is refused before anything is written.
            visit.journal.change(entry, case_id=new_id(), call=self.call, arguments=arguments)
            await visit.make_durable(caller)
        self._case_id, self.call = str(entry.case_id), str(entry.call)

    def _take(self, case: Case, check: Callable[[], None]) -> bool:
        self._run.link.brakes.refresh_kills()
        check()
        return self._inbox.claim(case, self._holder)

    async def _wait(self, case: Case, caller: Caller, check: Callable[[], None]) -> None:
        logger.warning("sickbay: %s; see `sickbay approvals`", self._suspension(case))
        steps = list(self._step.lineage()) if self._step else []
        late = f"{self._tool.name} was not run: its step timed out while it waited for approval"
        for step in steps:
            step.excuse = ActionRejected(late, case.id)
        while (await caller.call(partial(self._inbox.look, case))).state == "pending":
            check()
            await pause(caller, _POLL_SECONDS)
        for step in steps:
            step.excuse = None

    def _suspension(self, case: Case) -> Suspended:
        return Suspended(
            f"run {self._run.id} waits for approval {case.id}: {case.summary}", case.id
        )

    def _reject(self, case: Case) -> NoReturn:
        why = "was used already"
        if case.state == "denied":
            denial = case.votes[-1]
            why = f"was denied by {denial.by}" + (f": {denial.note}" if denial.note else "")
        elif case.state == "expired":
            why = "has expired"
        raise ActionRejected(f"{self._tool.name} was not run: its approval {why}", case.id)

    def _action(self) -> Action:
        run, tool = self._run, self._tool
        return self._inbox.action(
            self.inputs.shown,
            # A made-up id would be another one when the call comes again.
            run=self._key if self._key and not run.is_named else run.id,
            tool=tool.name,
            impact="critical" if tool.impact == "critical" else "high",
            requester=run.requester or run.link.group,
        )

    def _derived_id(self, key: str) -> str:
        return hashlib.sha256(f"{self._action().digest}{key}".encode()).hexdigest()[:16]


async def pause(caller: Caller, seconds: float) -> None:
    if caller.asynchronous:
        await asyncio.sleep(seconds)
    else:
        time.sleep(seconds)  # noqa: ASYNC251
