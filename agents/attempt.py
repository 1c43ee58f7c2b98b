"""One agent's try at one input: running it, reviewing it and putting it on record."""

import time
from collections.abc import AsyncGenerator, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..streams.events.health import Review, StepMode
from ..streams.events.runs import Output
from .brakes.places import Visit, within
from .calling import Caller
from .chunks import END, Chunks
from .context import Step, inside
from .inputs import Function, Inputs
from .review import Reviewer, Verdict
from .role import Role
from .router import Assignment
from .stops import is_agents_fault


@dataclass(slots=True)
class Attempt:
    role: Role
    assignment: Assignment
    step: Step
    inputs: Inputs
    caller: Caller
    function: Function
    limit: float | None
    visit: Visit | None = None
    """Its place in a workflow."""

    result: Any = None
    """What the caller gets. `output` is the part of it that is reviewed."""
    output: Any = None
    doubt: str | None = None
    """Why the agent's own confidence is too low."""
    answered: bool = False
    crash: BaseException | None = None
    """The agent's own exception or timeout."""
    interruption: BaseException | None = None
    verdict: Verdict | None = None
    seconds: float = 0

    @property
    def usable(self) -> bool:
        return self.answered and not self.doubt and (self.verdict is None or self.verdict.usable)

    @property
    def failed(self) -> bool:
        return self.crash is not None or (self.verdict is not None and self.verdict.failed)

    async def answer(self) -> None:
        with self._on_the_agents_account():
            self.result = await self.caller.call(self.inputs.applied_to(self.function), self.limit)
            self.output, self.answered = self.role.extract(self.result), True

    async def stream(self) -> AsyncGenerator[Any, None]:
        """Between chunks the consumer's code runs, which is neither in the step nor timed."""
        source = Chunks(self.inputs.applied_to(self.function), self.caller, self.limit)
        chunks: list[Any] = []
        try:
            while True:
                with self._on_the_agents_account():
                    if (chunk := await source.next()) is END:
                        self.output, self.answered = self.role.extract(chunks), True
                    else:
                        chunks.append(chunk)
                if self.answered or self.crash:
                    return
                self.step.repeatable = False
                yield chunks[-1]
        finally:
            if chunks and not self.answered:
                self.output = chunks
            with inside(self.step.run, self.step):
                await source.close()

    async def review(self, counts_as: StepMode) -> None:
        if self.crash:
            self.verdict = Verdict(self.assignment.threshold, rules=0)
        else:
            self.verdict = await Reviewer(
                self.role, self.assignment, self.step, self.inputs, self.output, self.caller
            ).verdict()
        self.step.run.link.send(self._as_review(self.verdict, counts_as))

    def record(self, *, used: bool) -> None:
        step, member = self.step, self.assignment.member
        error = self.crash or self.interruption
        payloads = {
            "input": self.inputs.json,
            "output": self.output,
            "reasoning": step.reasoning,
            "error": error and str(error),
            "review": self.verdict and self.verdict.remarks(),
        }
        step.run.log(
            Output,
            {name: payload for name, payload in payloads.items() if payload is not None},
            step=step.number,
            role=step.role,
            agent=member.name,
            mode=step.mode,
            standby=member.standby,
            version=member.version,
            epoch=self.assignment.epoch,
            used=used,
            failed=self.failed,
            confidence=step.confidence,
            error=error and type(error).__name__,
            seconds=self.seconds,
        )

    @contextmanager
    def _on_the_agents_account(self) -> Generator[None]:
        """Keeps the agent's own failure for the review, and lets any other exception through."""
        started = time.perf_counter()
        try:
            try:
                with inside(self.step.run, self.step), within(self.visit):
                    yield
            except BaseException as error:
                self.step.is_abandoned = True
                if isinstance(error, TimeoutError) and self.step.excuse:
                    raise self.step.excuse from None
                if not is_agents_fault(error, self.role.caller_errors):
                    raise
                self.crash = error
            # What an agent makes of a stop that it has caught is no answer, and no failure.
            self.step.run.leash.check(self.step)
            if self.visit:
                self.visit.insist()
        except BaseException as error:
            self.crash, self.interruption = None, error
            raise
        finally:
            self.seconds += time.perf_counter() - started

    def _as_review(self, verdict: Verdict, mode: StepMode) -> Review:
        step, run, member = self.step, self.step.run, self.assignment.member
        return Review(
            group=run.link.group,
            time=run.link.now(),
            agent=member.name,
            score=verdict.score,
            rules=verdict.rules,
            judge=verdict.judge,
            judged=verdict.judged,
            failed=verdict.failed,
            mode=mode,
            role=step.role,
            standby=member.standby,
            version=member.version,
            epoch=self.assignment.epoch,
            task=run.id,
            step=step.number,
            session=run.session,
            input=self.inputs.digest,
            bad_input=step.bad_input,
        )
