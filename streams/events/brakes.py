"""Guard stops, the kill switch, shared budgets and the care of rollback code."""

from datetime import date
from typing import Literal

from .base import Count, Event, Name, Signed


class GuardStop(Event):
    """A guard or a stop condition ended a run, or in `observe` mode would have.

    Under `low_confidence` and `human_required` the run may still go on, by a retry or an approval.
    """

    type: Literal["guard_stop"] = "guard_stop"
    run: Name
    reason: Name
    message: str
    step: Count | None = None
    role: Name | None = None
    tool: Name | None = None
    enforced: bool = True


class ToolRejected(Event):
    """A tool call that people denied, or left unanswered."""

    type: Literal["tool_rejected"] = "tool_rejected"
    run: Name
    tool: Name
    case_id: Name
    reason: Literal["denied", "expired"]


KillScope = Literal["run", "agent", "tool", "everything"]
EVERY_GROUP = "*"


class Kill(Signed):
    """Holds with or without a signature: a wrong key must not keep agents going."""

    type: Literal["kill"] = "kill"
    scope: KillScope
    target: Name | None = None
    note: Name | None = None


class KillLifted(Signed):
    type: Literal["kill_lifted"] = "kill_lifted"
    kill: Name
    """The `id` of the one kill that this ends."""


class SliceRequested(Event):
    """A process asks to hold part of a day's budget.

    Amounts are millionths of a dollar, and totals for the holder's day, so a repeat adds nothing.
    """

    type: Literal["slice_requested"] = "slice_requested"
    pool: Name
    day: date
    limit: Count
    holder: Name
    turn: Count
    """Counts the holder's requests."""
    keeps: Count
    """Held whatever the answer, because the process may already be spending it."""
    needs: Count
    wants: Count

    @property
    def key(self) -> str:
        return self.pool


class SliceGranted(Event):
    """Answers the request with the same `id`."""

    type: Literal["slice_granted"] = "slice_granted"
    holds: Count
    refusal: str | None = None


class RollbackSeen(Event):
    """A process registered a tool's rollback code or, if `exercised`, ran it to the end."""

    type: Literal["rollback_seen"] = "rollback_seen"
    tool: Name
    exercised: bool = False
    stale_days: float


class RollbackTick(Event):
    """Lets the fold that watches rollback code see the time."""

    type: Literal["rollback_tick"] = "rollback_tick"


class Sampled(Event):
    """A medium-impact call that has run, and is queued for a person to look at."""

    type: Literal["sampled"] = "sampled"
    run: Name
    call: Name
    tool: Name


class SampleReviewed(Signed):
    type: Literal["sample_reviewed"] = "sample_reviewed"
    run: Name
    call: Name
    tool: Name
    verdict: Literal["accepted", "flagged"]
    note: Name | None = None
