"""One call of a role, from its route to the output that goes downstream."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from typing import Any

from ..streams.events.brakes import GuardStop
from ..streams.events.health import StepMode
from ..streams.events.runs import Takeover
from .attempt import Attempt
from .calling import Caller, too_slow
from .context import Run, Step, current_run, current_step
from .feedback import Feedback
from .inputs import Function, Inputs
from .link import Link
from .role import Role
from .router import Assignment, Plan, Router
from .shadows import Shadows
from .stops import Interruption, RunStopped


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
        self._attempts: list[Attempt] = []
        self._used: Attempt | None = None
        self._shadows: list[tuple[Assignment, StepMode, Inputs]] = []

    async def answer(self) -> Any:
        with self._on_record():
            plan = await self._route()
            for attempt in self._take_turns(plan):
                await attempt.answer()
                await self._review(attempt, plan)
            await self._start_shadows()
            return self._conclude().output

    async def stream(self) -> AsyncGenerator[Any, None]:
        with self._on_record():
            plan = await self._route()
            for attempt in self._take_turns(plan):
                async with aclosing(attempt.stream()) as chunks:
                    async for chunk in chunks:
                        self._used = attempt
                        yield chunk
                await self._review(attempt, plan)
            await self._start_shadows()
            self._conclude()

    def _on_record(self) -> ExitStack:
        ending = ExitStack()
        if self._owns_run and not self._offstage:
            ending.enter_context(self._run.lifetime())
        ending.callback(self._record)
        return ending

    async def _route(self) -> Plan:
        run, router = self._run, self._station.router
        await self._link.learn_routes(self._caller)
        if self._offstage:
            return router.plan_offstage(run)
        if plan := run.plans.get(self._role.name):
            return plan
        plan = run.plans.setdefault(self._role.name, router.plan(run))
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
            last = self._attempts[-1]
            if not (
                last.failed and last.verdict and last.step.repeatable and self._inputs.reusable
            ):
                return
            agent, name = last.step.agent, standby.member.name
            run.log(Takeover, step=number, role=self._role.name, agent=agent, standby=name)
            yield self._begin(standby, number, "takeover")

    def _begin(self, assignment: Assignment, number: int, mode: StepMode) -> Attempt:
        role, run, parent = self._role, self._run, self._parent
        step = Step(run, number, role.name, assignment.member.name, mode, parent=parent)
        step.bad_input = bool(run.failed_roles - {role.name})
        if parent:
            step.purpose = parent.purpose
        limit = role.timeout if self._link.mode == "enforce" else None
        function = self._function_of(assignment)
        attempt = Attempt(role, assignment, step, self._inputs, self._caller, function, limit)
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
        message = (
            f"{parent.agent} cannot be probed or tried, as it calls {self._role.name}, which is "
            "not pure and has no probe function."
        )
        self._link.alert("waits_for_operator", message, agent=parent.agent, occasion=member.name)
        raise Interruption("refused", message)

    async def _review(self, attempt: Attempt, plan: Plan) -> None:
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

    def _conclude(self) -> Attempt:
        """The best output goes on, even with a low score, but never with a broken rule."""
        best = self._used or max(self._attempts, key=_merit)
        if best.failed:
            self._run.failed_roles.add(self._role.name)
            if self._parent:
                self._parent.bad_input = True
        if best.crash and not best.answered:
            raise best.crash
        if not best.usable:
            self._stop(best)
        self._used = best
        return best

    def _stop(self, best: Attempt) -> None:
        run, step, enforced = self._run, best.step, self._link.mode == "enforce"
        broken = ", ".join(best.verdict.broken_rules if best.verdict else ())
        fault = f"broke {broken}" if broken else "timed out"
        message = f"{step.role} gave no usable output in run {run.id}: {step.agent} {fault}"
        stop = GuardStop(
            group=self._link.group,
            run=run.id,
            reason="retry_limit",
            message=message,
            step=step.number,
            role=step.role,
            enforced=enforced,
        )
        self._link.send(stop)
        if enforced:
            raise RunStopped(stop.reason, message)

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
        if used:
            self._station.feedback.remember(used)


def _merit(attempt: Attempt) -> tuple[bool, bool, bool, float]:
    score = attempt.verdict.score if attempt.verdict else None
    return attempt.answered, attempt.usable, not attempt.failed, score or 0
