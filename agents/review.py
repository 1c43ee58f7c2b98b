"""The review of one output: its rules, then the judge, then the committee."""

from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, Literal, cast

from .calling import Caller
from .context import Purpose, Step, inside
from .inputs import Inputs
from .role import Role
from .router import Assignment, lot
from .stops import interruption_in

_SILENT_AFTER = 10


@dataclass(frozen=True, slots=True)
class Verdict:
    threshold: float
    rules: float | None = None
    """The share of rule checks that passed, if the role has any."""
    broken_rules: dict[str, str | None] = field(default_factory=dict[str, str | None])
    """Each with the error that it raised, if any."""
    judged: Literal["scored", "skipped", "abstained"] | None = None
    judge: float | None = None
    reason: str | None = None

    @property
    def score(self) -> float | None:
        """Absent without the judge that the role has. With nothing to check, answering is all."""
        if self.judged and self.judge is None:
            return None
        parts = [part for part in (self.rules, self.judge) if part is not None]
        return sum(parts) / len(parts) if parts else 1

    @property
    def usable(self) -> bool:
        """A low score alone does not make an output unusable."""
        return self.rules is None or self.rules == 1

    @property
    def low(self) -> bool:
        return (score := self.score) is not None and score < self.threshold

    @property
    def failed(self) -> bool:
        return self.low or not self.usable

    def remarks(self) -> dict[str, object] | None:
        if not (self.broken_rules or self.reason):
            return None
        return {"broken_rules": self.broken_rules, "judge": self.reason}


@dataclass(slots=True)
class Reviewer:
    """Reviews what one agent made of one input. It never sees anything else."""

    role: Role
    assignment: Assignment
    step: Step
    inputs: Inputs
    output: object
    caller: Caller

    async def verdict(self) -> Verdict:
        with self._acting_as("judge"), self.role.offstage():
            return await self._review()

    async def _review(self) -> Verdict:
        verdict = await self._apply_rules()
        if not self.role.judge:
            return verdict
        if verdict.usable and self._may_skip_judge():
            return Verdict(verdict.threshold, verdict.rules, judged="skipped")
        score, reason = await self.role.judge.opinion(self.inputs, self.output, self.caller)
        if self.role.judge.abstentions_in_a_row == _SILENT_AFTER:
            self._report_silence(self.role.judge.name)
        judged = "abstained" if score is None else "scored"
        verdict = replace(verdict, judged=judged, judge=score, reason=reason)
        return await self._appeal(verdict) if self._goes_to_committee(verdict) else verdict

    async def _apply_rules(self) -> Verdict:
        rules, passed = self.role.rules, 0
        broken: dict[str, str | None] = {}
        for rule in rules:
            try:
                answer = rule.bind(self.output, self.inputs.arguments)()
                if _holds(await self.caller.resolve(answer)):
                    passed += 1
                else:
                    broken[rule.name] = None
            except Exception as error:
                if interruption_in(error):
                    raise
                broken[rule.name] = f"{type(error).__name__}: {error}"
        return Verdict(self.assignment.threshold, passed / len(rules) if rules else None, broken)

    def _may_skip_judge(self) -> bool:
        """The lot depends on the run alone, so that peers are judged on the same tasks."""
        routine = self.role.rules and self.assignment.settled and self.step.mode == "live"
        return bool(routine) and lot(self.step.run.id) >= self.assignment.member.review.judge_share

    def _goes_to_committee(self, verdict: Verdict) -> bool:
        settings = self.assignment.member.review
        if not settings.committee or verdict.judge is None:
            return False
        return verdict.low if verdict.usable else settings.committee_on_rule_failure

    async def _appeal(self, verdict: Verdict) -> Verdict:
        """The committee's median replaces the judge's score if it clears the output."""
        warm = self.assignment.member.review.committee_temperature
        with self._acting_as("committee"):
            opinions = [
                await judge.opinion(self.inputs, self.output, self.caller, warm)
                for judge in self.role.committee
            ]
        scored = sorted((each for each in opinions if each.score is not None), key=itemgetter(0))
        if not scored:
            return verdict
        median = scored[(len(scored) - 1) // 2]  # A tie does not overturn.
        overturned = replace(verdict, judge=median.score, reason=median.reason)
        return overturned if verdict.low and not overturned.low else verdict

    def _report_silence(self, judge: str) -> None:
        message = (
            f"{judge} has abstained {_SILENT_AFTER} times in a row, so {self.role.name} is not "
            f"being judged. The trail of run {self.step.run.id} has the cause."
        )
        today = datetime.now(UTC).date()
        self.step.run.link.alert("judge_silent", message, agent=judge, occasion=today)

    def _acting_as(self, purpose: Purpose) -> AbstractContextManager[None]:
        step = self.step
        return inside(
            step.run, Step(step.run, step.number, step.role, step.agent, step.mode, purpose)
        )


def _holds(answer: Any) -> bool:
    """`(False, "no source")` and a generator of checks are true to Python, whatever they say."""
    if answer is True or answer is False:
        return answer
    if isinstance(answer, Generator):
        return all(cast(Iterable[object], answer))
    if type(answer) is tuple and answer and answer[0] is False:
        return False
    return bool(cast(object, answer))
