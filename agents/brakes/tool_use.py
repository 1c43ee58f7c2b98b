"""One call of a tool: its guards, its record and, for an effect, its one execution."""

import json
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from ...detectors.loops import Call
from ...streams.brakes.actions import effect_name
from ...streams.errors import LogUnavailable, SickbayError
from ...streams.events.brakes import Sampled
from ...streams.events.runs import ToolCall
from ...streams.outage import logger
from ...streams.payloads import snapshot
from ..calling import Caller
from ..context import Run, current_run, current_step, inside
from ..inputs import Inputs
from ..link import Link
from ..router import lot
from ..stops import Interruption
from .approval import Approval, approval_key
from .errors import ActionRejected, Suspended
from .fingerprints import Same, fingerprint
from .inbox import Ending
from .keeping import freeze, thawed
from .places import Visit, current_place, within
from .tools import Tool

Status = Literal["started", "succeeded", "failed", "refused"]


class ToolUse:
    def __init__(self, link: Link, tool: Tool, inputs: Inputs, caller: Caller) -> None:
        self._brakes = link.brakes
        self._tool = tool
        self._inputs = inputs
        self._caller = caller
        self._step = current_step()
        self._key = approval_key.get()
        self._run, self._owns_run = Run.join(link, current_run())
        self._id = self._brakes.next_call_id()
        self._has_started = False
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
            if not (self._has_started or isinstance(error, Suspended)):
                self._log("refused", {"arguments": self._inputs.json, "error": str(error)})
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
        place = None if self._key else current_place.get()
        visit = place and place.enter(tool.name, given, repeatable=tool.impact == "low")
        if visit is None or visit.is_new:
            leash.count_step(step, tool.name)
        arguments = given, Same(self._inputs.receiver)
        if tool.kind != "read":
            resource = [self._inputs.arguments[name] for name in tool.resource]
            about = fingerprint(resource) if resource else None
            leash.watch(Call(tool.name, arguments, tool.kind, resource=about), step)
            return await self._once(visit)
        try:
            result = await self._once(visit)
        except Interruption:
            raise
        except Exception as error:
            leash.watch(Call(tool.name, arguments, "read", repr(error)), step)
            raise
        leash.watch(Call(tool.name, arguments, "read", fingerprint(result)), step)
        return result

    async def _once(self, visit: Visit | None) -> Any:
        work = self._read if self._tool.impact == "low" else self._effect
        if self._step and self._tool.impact != "low":
            self._step.forbid_takeover()
        if visit is None:
            return await work(None)
        with visit:
            if await self._recall(visit):
                return visit.result
            return await work(visit)

    async def _recall(self, visit: Visit) -> bool:
        entry = visit.entry
        if entry.case_id and entry.holder and entry.state in ("returned", "raised"):
            # The process that ran the action may have died before it could say so.
            state = "executed" if entry.state == "returned" else "failed"
            self._brakes.inbox.report(entry.case_id, entry.holder, state)
        return await visit.recall(self._tool.function, self._caller)

    async def _read(self, visit: Visit | None) -> Any:
        if visit is None:
            return await self._execute({"arguments": self._inputs.json})
        async with visit.ending(self._caller):
            with within(visit):
                visit.result = await self._execute({"arguments": self._inputs.json})
        return visit.result

    async def _effect(self, visit: Visit | None) -> Any:
        if not (self._tool.needs_approval or (visit and visit.entry.case_id)):
            self._refuse_if_late()
            if visit:
                await visit.begin(self._caller)
            return await self._act(visit)
        approval = Approval(self._run, self._tool, self._inputs, self._id, self._key)
        if not await approval.claim(visit, self._caller, self._refuse_if_late):
            assert visit
            return visit.result
        self._inputs, self._id = approval.inputs, approval.call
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
        event = self._event("started")
        record = partial(self._brakes.client.record, event, {"arguments": self._inputs.json})
        # An approved action is in the log already, as its claim.
        if (
            self._is_logged
            and not await self._caller.call(record)
            and not self._tool.needs_approval
        ):
            raise LogUnavailable(f"{self._tool.name} was not run, as the disk cannot record it")
        before = self._inputs.copy().shown if self._tool.rollback else {}
        async with visit.ending(self._caller) if visit else nullcontext():
            # An effect is all or nothing: what it calls is not journaled, and never suspends.
            token = approval_key.set(None)
            try:
                with within(None):
                    result = await self._execute({})
            except Exception as error:
                self._outcome = "failed", error
                raise
            finally:
                approval_key.reset(token)
            self._outcome = "executed", None
            if self._tool.rollback:
                self._keep_for_rollback(before, result)
            if visit:
                visit.result = result
        self._sample()
        return result

    async def _execute(self, payloads: dict[str, object]) -> Any:
        self._has_started = True
        started = time.perf_counter()
        try:
            result = await self._caller.resolve(self._inputs.applied_to(self._tool.function)())
        except BaseException as error:
            payloads["error"] = f"{type(error).__name__}: {error}"
            self._log("failed", payloads, time.perf_counter() - started)
            raise
        payloads["result"] = result
        self._log("succeeded", payloads, time.perf_counter() - started)
        return result

    def _keep_for_rollback(self, arguments: object, result: object) -> None:
        """What cannot be kept with its types is kept as JSON data: the action has happened."""
        parts = [
            each if thawed(freeze(each)) else json.loads(snapshot(each))
            for each in (arguments, result)
        ]
        name = effect_name(self._tool.name, self._id)
        try:
            sealed = self._brakes.vault.seal(self._run.id, name, freeze(parts) or b"")
        except (SickbayError, OSError) as error:
            logger.error(
                "sickbay: this call of %s cannot be rolled back: %s", self._tool.name, error
            )
            return
        for record in sealed:
            self._brakes.client.send_message(record)

    def _sample(self) -> None:
        share = self._brakes.guards(self._step).sample_share
        if self._tool.impact == "medium" and lot(self._id) < share:
            about = self._event("succeeded").model_dump(
                include={"group", "time", "run", "call", "tool"}
            )
            self._run.link.send(Sampled(**about))

    @property
    def _is_logged(self) -> bool:
        return self._brakes.mode != "off" or self._tool.needs_approval

    def _log(
        self, status: Status, payloads: dict[str, object], seconds: float | None = None
    ) -> None:
        if self._is_logged:
            self._brakes.client.send(self._event(status, seconds), payloads)

    def _event(self, status: Status, seconds: float | None = None) -> ToolCall:
        step = self._step
        return ToolCall(
            group=self._brakes.group,
            time=datetime.now(UTC),
            run=self._run.id,
            call=self._id,
            step=step.number if step else None,
            agent=step.agent if step else None,
            mode=step.mode if step else "live",
            tool=self._tool.name,
            impact=self._tool.impact,
            status=status,
            seconds=seconds,
        )
