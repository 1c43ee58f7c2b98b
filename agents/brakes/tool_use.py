"""One call of a tool: its guards and, for an effect, its one execution."""

import time
from contextlib import nullcontext
from functools import partial
from typing import Any

from ...detectors.loops import Call
from ...streams.errors import LogUnavailable
from ..calling import Caller
from ..context import Run, current_run, current_step, inside
from ..inputs import Inputs
from ..link import Link
from ..stops import Interruption
from .approval import Approval, approval_key
from .call_record import CallRecord
from .errors import ActionRejected, Suspended
from .fingerprints import Same, fingerprint
from .inbox import Ending
from .places import Visit, current_place, within
from .rollbacks import keep_for_rollback
from .tools import Effect, Tool


class ToolUse:
    def __init__(self, link: Link, tool: Tool, inputs: Inputs, caller: Caller) -> None:
        self._brakes = link.brakes
        self._tool = tool
        self._inputs = inputs
        self._caller = caller
        self._step = current_step()
        self._key = approval_key.get() if tool.needs_approval else None
        self._run, self._owns_run = Run.join(link, current_run())
        self._record = CallRecord(self._run, self._step, tool)
        self._outcome: tuple[Ending, Exception | None] = "unknown", None

    async def result(self) -> Any:
        if not self._owns_run:
            return await self._on_record()
        with self._run.lifetime(), inside(self._run, self._step):
            return await self._on_record()

    async def _on_record(self) -> Any:
        try:
            return await self._guarded()
        except Interruption as error:
            if self._record.seconds is None and not isinstance(error, Suspended):
                self._record.send("refused", arguments=self._inputs.json, error=str(error))
            raise

    async def _guarded(self) -> Any:
        tool, step, leash = self._tool, self._step, self._run.leash
        await self._brakes.know_kills(self._caller)
        leash.check(step, tool.name)
        if step and not step.serves:
            if tool.impact != "low":
                raise Interruption("refused", f"a probe or a judge may not call {tool.name}")
            return await self._read(None)

        given = fingerprint(self._inputs.shown)
        if self._key and leash.has_asked((self._key, tool.name, given)):
            return await self._once(None)
        place = None if self._key else current_place.get()
        visit = place and place.enter(tool.name, given, repeatable=tool.impact == "low")
        if visit is None or visit.is_new:
            leash.count_step(step, tool.name)
        return await self._watched(visit, (given, Same(self._inputs.receiver)))

    async def _watched(self, visit: Visit | None, arguments: tuple[str, Same]) -> Any:
        """A write is judged before it runs, and a read by what it brings."""
        tool, watch = self._tool, partial(self._run.leash.watch, step=self._step)
        if tool.kind != "read":
            ids = [self._inputs.arguments[name] for name in tool.resource]
            watch(Call(tool.name, arguments, tool.kind, resource=fingerprint(ids) if ids else None))
            return await self._once(visit)
        try:
            result = await self._once(visit)
        except Interruption:
            raise
        except Exception as error:
            watch(Call(tool.name, arguments, "read", repr(error)))
            raise
        watch(Call(tool.name, arguments, "read", fingerprint(result)))
        return result

    async def _once(self, visit: Visit | None) -> Any:
        work = self._read if self._tool.impact == "low" else self._effect
        if self._step and self._tool.impact != "low":
            self._step.forbid_takeover()
        if visit is None:
            return await work(None)
        with visit:
            return visit.result if await self._recall(visit) else await work(visit)

    async def _recall(self, visit: Visit) -> bool:
        entry = visit.entry
        if entry.case_id and entry.holder and entry.state in ("returned", "raised"):
            # The process that ran the action may have died before it could say so.
            state = "executed" if entry.state == "returned" else "failed"
            report = partial(self._brakes.inbox.report, entry.case_id, entry.holder, state)
            await self._caller.call(report)
        return await visit.recall(self._tool.function, self._caller)

    async def _read(self, visit: Visit | None) -> Any:
        arguments = self._inputs.json
        if visit is None:
            result = await self._execute(arguments=arguments)
        else:
            async with visit.ending(self._caller):
                with within(visit):
                    result = visit.result = await self._execute(arguments=arguments)
        self._record.send("succeeded", arguments=arguments, result=result)
        return result

    async def _effect(self, visit: Visit | None) -> Any:
        if not (self._tool.needs_approval or (visit and visit.entry.case_id)):
            self._refuse_if_late()
            if visit:
                await visit.begin(self._caller)
            return await self._act(visit)
        approval = Approval(self._run, self._tool, self._inputs, self._record.id, self._key)
        if not await approval.claim(visit, self._caller, self._refuse_if_late):
            assert visit
            return visit.result
        self._inputs, self._record.id = approval.inputs, approval.call
        try:
            return await self._act(visit)
        finally:
            await self._caller.call(partial(approval.report, *self._outcome))

    def _refuse_if_late(self) -> None:
        """A plain function that timed out runs on in its thread, while a standby takes its step."""
        self._run.leash.check(self._step, self._tool.name)
        if self._step and any(step.is_abandoned for step in self._step.lineage()):
            raise ActionRejected(f"{self._tool.name} was called after its step had ended")

    async def _act(self, visit: Visit | None) -> Any:
        tool, record, call = self._tool, self._record, self._caller.call
        is_on_disk = await call(partial(record.store, "started", arguments=self._inputs.json))
        # An approved action is in the log already, as its claim.
        if not (is_on_disk or tool.needs_approval):
            raise LogUnavailable(f"{tool.name} was not run, as the disk cannot record it")
        arguments = self._inputs.copy().shown if tool.rollback else {}
        async with visit.ending(self._caller) if visit else nullcontext():
            result = await self._execute_whole()
            if visit:
                visit.result = result
            if tool.rollback:
                effect = Effect(self._run.id, arguments, result)
                keep_for_rollback(self._brakes, tool, record.id, effect)
                await call(partial(record.store, "succeeded", result=result))
            else:
                record.send("succeeded", result=result)
        record.sample()
        return result

    async def _execute_whole(self) -> Any:
        """An effect is all or nothing: what it calls is not journaled, and never suspends."""
        token = approval_key.set(None)
        try:
            with within(None):
                result = await self._execute()
        except Exception as error:
            self._outcome = "failed", error
            raise
        finally:
            approval_key.reset(token)
        self._outcome = "executed", None
        return result

    async def _execute(self, **payloads: object) -> Any:
        started = time.perf_counter()
        try:
            try:
                return await self._caller.resolve(self._inputs.applied_to(self._tool.function)())
            finally:
                self._record.seconds = time.perf_counter() - started
        except BaseException as error:
            self._record.send("failed", **payloads, error=f"{type(error).__name__}: {error}")
            raise
