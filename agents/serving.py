"""One call of a role, from its route to the output that goes downstream."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from typing import Any

from ..detectors.guards import under_floor
from ..streams.events.health import StepMode
from ..streams.events.runs import Takeover
from .attempt import Attempt
from .brakes.fingerprints import fingerprint
from .brakes.places import Visit, current_place
from .calling import Caller, too_slow
from .context import Run, Step, current_run, current_step
from .feedback import Feedback
from .inputs import Function, Inputs
from .link import Link
from .role import Role, listed
from .router import Assignment, Plan, Router
from .shadows import Shadows
from .stops import Interruption, RunStopped, status_after


@dataclass(frozen=True, slots=True)
class Station:
    """A role, and all that serves it."""

    role: Role
    link: Link
    router: Router
    shadows: Shadows
    feedback: Feedback


class Serving:
    """Made where the role is called, since a stream may be read after its run's block has ended."""

    def __init__(self, station: Station, inputs: Inputs, caller: Caller) -> None:
        self._station = station
        self._role = station.role
        self._link = station.link
        self._inputs = inputs
        self._caller = caller
        self._parent = current_step()
        self._offstage = self._parent is not None and not self._parent.serves
        self._run, self._owns_run = Run.join(station.link, current_run())
        self._reviewed = self._link.mode != "off" and not self._offstage
        self._place = None if self._offstage else current_place.get()
        self._visit: Visit | None = None
        self._attempts: list[Attempt] = []
        self._used: Attempt | None = None
        self._shadows: list[tuple[Assignment, StepMode, Inputs]] = []

    async def answer(self) -> Any:
        with self._on_record():
            if not (visit := await self._enter()):
                return await self._answer()
            with visit:
                if not await visit.recall(self._role.members[0].function, self._caller):
                    await visit.begin(self._caller)
                    async with visit.ending(self._caller):
                        visit.result = await self._answer()
                return visit.result

    async def stream(self) -> AsyncGenerator[Any, None]:
        with self._on_record():
            visit = await self._enter()
            async with aclosing(self._journaled(visit) if visit else self._stream()) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def _answer(self) -> Any:
        plan = self._route()
        for attempt in self._take_turns(plan):
            await attempt.answer()
            await self._review(attempt, plan)
        await self._start_shadows()
        return (await self._conclude()).result

    async def _stream(self) -> AsyncGenerator[Any, None]:
        plan = self._route()
        for attempt in self._take_turns(plan):
            async with aclosing(attempt.stream()) as chunks:
                async for chunk in chunks:
                    self._used = attempt
                    yield chunk
            await self._review(attempt, plan)
        await self._start_shadows()
        await self._conclude()

    async def _journaled(self, visit: Visit) -> AsyncGenerator[Any, None]:
        if await visit.recall(None, self._caller):
            for chunk in listed(visit.result):
                yield chunk
            return
        await visit.begin(self._caller)
        seen = visit.result = list[Any]()
        async with visit.ending(self._caller), aclosing(self._stream()) as chunks:
            async for chunk in chunks:
                seen.append(chunk)
                yield chunk

    async def _enter(self) -> Visit | None:
        """The step's place in its workflow, if it is part of one."""
        brakes = self._link.brakes
        brakes.follow_kills()
        await self._link.learn_routes(self._caller)
        await brakes.know_kills(self._caller)
        self._run.leash.check(self._parent)
        if self._place:
            given = fingerprint(self._inputs.shown)
            self._visit = self._place.enter(self._role.name, given, repeatable=self._role.pure)
            if self._parent and (self._visit.entry.holds_effects or not self._role.pure):
                self._parent.forbid_takeover()
        return self._visit

    def _on_record(self) -> ExitStack:
        ending = ExitStack()
        if self._owns_run and not self._offstage:
            ending.enter_context(self._run.lifetime())
        ending.callback(self._record)
        return ending

    def _route(self) -> Plan:
        run, router = self._run, self._station.router
        if self._offstage:
            return router.plan_offstage(run)
        if plan := run.plans.get(self._role):
            return plan
        plan = run.plans.setdefault(self._role, router.plan(run))
        if self._inputs.reusable:
            # Copied now, before the agent can change its arguments.
            self._shadows = [(each, "probe", self._inputs.copy()) for each in plan.probes]
            if plan.trial:
                self._shadows.append((plan.trial, "trial", self._inputs.copy()))
        return plan

    def _take_turns(self, plan: Plan) -> Iterator[Attempt]:
        """The routed agent, then a standby for as long as the step has failed and can be redone."""
        run, parent = self._run, self._parent
        number = parent.number if parent and self._offstage else run.next_step_number()
        yield self._begin(plan.order[0], number, parent.mode if parent else "live")
        for standby in plan.order[1:]:
            if not self._must_be_redone():
                return
            agent, name = self._attempts[-1].step.agent, standby.member.name
            run.log(Takeover, step=number, role=self._role.name, agent=agent, standby=name)
            yield self._begin(standby, number, "takeover")
        # With no standby left, an agent that was only unsure gets another try itself.
        while len(self._attempts) < self._role.review.attempts and self._attempts[-1].doubt:
            if not (self._role.pure and self._must_be_redone()):
                return
            yield self._begin(self._attempts[-1].assignment, number, self._attempts[-1].step.mode)

    def _must_be_redone(self) -> bool:
        last = self._attempts[-1]
        is_bad = last.doubt or (last.failed and last.verdict)
        return bool(is_bad) and last.step.repeatable and self._inputs.reusable

    def _begin(self, assignment: Assignment, number: int, mode: StepMode) -> Attempt:
        role, run, parent = self._role, self._run, self._parent
        step = Step(run, number, role.name, assignment.member.name, mode, parent=parent)
        step.bad_input = bool(run.failed_roles - {role.name})
        if parent:
            step.purpose = parent.purpose
        run.leash.check(step)
        if not (self._attempts or self._offstage) and (not self._visit or self._visit.is_new):
            run.leash.count_step(step)
        limit = role.timeout if self._link.mode == "enforce" else None
        function = self._function_of(assignment)
        attempt = Attempt(
            role, assignment, step, self._inputs, self._caller, function, limit, self._visit
        )
        self._attempts.append(attempt)
        return attempt

    def _function_of(self, assignment: Assignment) -> Function:
        """A pure role's promise does not extend to an impure role that it calls."""
        member, parent = assignment.member, self._parent
        if self._role.pure or parent is None or parent.purpose != "agent":
            return member.function
        if parent.serves:
            parent.forbid_takeover()
            return member.function
        if member.probe:
            return member.probe
        why = f"it calls {self._role.name}, which is not pure and has no probe function"
        raise Interruption("refused", why)

    async def _review(self, attempt: Attempt, plan: Plan) -> None:
        self._weigh_confidence(attempt)
        settings = attempt.assignment.member.review
        is_takeover = len(self._attempts) > 1
        if not (self._reviewed and settings.enabled):
            return
        if is_takeover and not self._role.review.review_takeovers and not attempt.crash:
            return
        limit = self._role.timeout
        if self._link.mode == "observe" and limit and not self._role.streams:
            attempt.crash = attempt.crash or (too_slow(limit) if attempt.seconds > limit else None)
        await attempt.review("probe" if plan.on_probation else attempt.step.mode)

    async def _conclude(self) -> Attempt:
        """The best output goes on, even with a low score, but never with a broken rule."""
        best = self._used or max(self._attempts, key=_merit)
        if best.failed:
            self._run.failed_roles.add(self._role.name)
            if self._parent:
                self._parent.bad_input = True
        if best.crash and not best.answered:
            raise best.crash
        if not best.usable:
            await self._stop(best)
        self._used = best
        return best

    async def _stop(self, best: Attempt) -> None:
        run, step, enforced = self._run, best.step, self._link.mode == "enforce"
        if not enforced and self._would_have_gone_on(best):
            return
        # Only an error's class: its text may quote the output, and a stop cannot be erased.
        broken = ", ".join(
            f"{rule} (which raised {error.partition(':')[0]})" if error else rule
            for rule, error in (best.verdict.broken_rules if best.verdict else {}).items()
        )
        fault = f"broke {broken}" if broken else "was unsure" if best.doubt else "timed out"
        message = f"{step.role} gave no usable output in run {run.id}: {step.agent} {fault}"
        if len(self._role.members) > 1 and not self._role.pure:
            message += "; no standby takes over, as the role is not declared pure=True"
        run.leash.note("retry_limit", message, step, enforced=enforced)
        if not enforced:
            return
        if self._visit:
            await self._visit.hand_over("retry_limit", message, self._caller, step)
        inbox = self._link.brakes.inbox
        self._link.send(inbox.handover(run.id, "retry_limit", message, step, resumable=False))
        raise RunStopped("retry_limit", message)

    def _would_have_gone_on(self, failed: Attempt) -> bool:
        """Whether, but for `observe` mode, a standby would have served or taken over."""
        role = self._role
        may_redo = role.pure and role.review.attempts > 1 and self._must_be_redone()
        return len(role.members) > 1 and (may_redo or not failed.assignment.in_service)

    def _weigh_confidence(self, attempt: Attempt) -> None:
        step, enforced = attempt.step, self._link.mode == "enforce"
        floor = self._link.brakes.guards(step).confidence_floor
        if attempt.answered and self._reviewed and (doubt := under_floor(step.confidence, floor)):
            self._run.leash.note("low_confidence", doubt, step, enforced=enforced)
            attempt.doubt = doubt if enforced else None

    async def _start_shadows(self) -> None:
        shadows, served = self._station.shadows, self._attempts[0]
        for assignment, mode, inputs in self._shadows:
            await shadows.run_beside(served.step, assignment, mode, inputs, self._caller)
        if served.verdict:
            await shadows.test_judge_if_due(served.step, self._caller)

    def _record(self) -> None:
        used = None if self._offstage else self._used
        for attempt in self._attempts:
            attempt.record(used=attempt is used)
        pause = self._attempts[-1].interruption if self._attempts else None
        if pause and status_after(pause) == "suspended" and not self._offstage:
            self._run.paused.add(self._role.name)
        if used:
            self._run.paused.discard(self._role.name)
            self._station.feedback.remember(used)


def _merit(attempt: Attempt) -> tuple[bool, bool, bool, float]:
    score = attempt.verdict.score if attempt.verdict else None
    return attempt.answered, attempt.usable, not attempt.failed, score or 0
