"""Work off the request path, whose outputs are never used: probes, trials and canaries."""

import itertools
from dataclasses import replace
from functools import partial

from ..streams.events.health import Review, StepMode
from .attempt import Attempt
from .background import Background
from .calling import Caller
from .context import Step, inside
from .inputs import Inputs
from .judge import Canary, SeatedJudge
from .link import Link
from .role import Role
from .router import Assignment
from .stops import interruption_in


class Shadows:
    """Runs one role's shadows, each within its agent's budget."""

    def __init__(self, role: Role, link: Link, background: Background) -> None:
        self._role = role
        self._link = link
        self._background = background
        self._steps_since_canary = 0
        self._canaries = itertools.cycle(role.canaries)

    async def run_beside(
        self, served: Step, assignment: Assignment, mode: StepMode, inputs: Inputs, caller: Caller
    ) -> None:
        """Gives an agent the input of a step that another has served."""
        member = assignment.member
        step = Step(served.run, served.number, served.role, member.name, mode)
        step.bad_input = served.bad_input
        job = partial(self._try, assignment, step, inputs)
        # An isolated agent must be probed even where each request has an event loop of its own.
        await self._background.start(
            member.name, member.review, job, caller, outlive_loop=mode == "probe"
        )

    async def test_judge_if_due(self, served: Step, caller: Caller) -> None:
        judge, settings = self._role.judge, self._role.review
        if not (judge and self._role.canaries):
            return
        self._steps_since_canary += 1
        steps = self._steps_since_canary
        if steps >= settings.canary_every or (
            steps >= settings.canary_every_in_doubt and self._in_doubt()
        ):
            self._steps_since_canary = 0
            step = Step(served.run, served.number, served.role, judge.name, "canary", "judge")
            job = partial(self._test, judge, step, *next(self._canaries))
            await self._background.start(judge.name, settings, job, caller)

    def _in_doubt(self) -> bool:
        routes = (self._link.standing(name)[0] for name in set(self._link.roles.values()))
        return any(route and (route.trial or not route.settled) for route in routes)

    async def _try(
        self, assignment: Assignment, step: Step, inputs: Inputs, caller: Caller
    ) -> None:
        role, member = self._role, assignment.member
        limit = role.timeout or member.review.shadow_timeout
        function = member.probe or member.function
        attempt = Attempt(role, assignment, replace(step), inputs, caller, function, limit)
        try:
            with role.offstage():
                if role.streams:
                    async for _ in attempt.stream():
                        pass
                else:
                    await attempt.answer()
            await attempt.review(step.mode)
        except Exception as error:
            self._note_cut_short(assignment, step, error)
        finally:
            attempt.record(used=False)

    def _note_cut_short(self, assignment: Assignment, step: Step, error: Exception) -> None:
        """An agent whose probes all end like this never returns, so someone should know."""
        stop = interruption_in(error)
        if step.mode == "probe" and stop and stop.reason in ("refused", "suspended"):
            message = f"A probe of {step.agent} was cut short, so it may need an operator: {stop}."
            self._link.alert(
                "probe_cut_short", message, agent=step.agent, occasion=assignment.epoch
            )

    async def _test(
        self, judge: SeatedJudge, step: Step, canary: Canary, inputs: Inputs, caller: Caller
    ) -> None:
        with inside(step.run, step), self._role.offstage():
            score, _ = await judge.opinion(inputs, canary.output, caller)
        review = Review(
            group=self._link.group,
            time=self._link.now(),
            agent=judge.name,
            score=None if score is None else float((score > 0.5) == canary.good),
            judge=score,
            judged="abstained" if score is None else "scored",
            mode="canary",
            role=step.role,
            task=step.run.id,
        )
        self._link.send(review)
