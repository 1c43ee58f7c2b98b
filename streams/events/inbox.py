"""Cases that need a person: approvals, hand-overs and rollbacks."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Count, Event, Name, Signed

Seconds = Annotated[float, Field(gt=0, le=90 * 86_400)]
CaseKind = Literal["approval", "handover", "rollback"]
CaseState = Literal[
    "pending",
    "approved",
    "denied",
    "expired",
    "claimed",
    "executed",
    "failed",
    "unknown",
    "answered",
    "retried",
    "cancelled",
]
Choice = Literal["answer", "retry", "cancel"]


class CaseEvent(Event):
    case_id: Name

    @property
    def key(self) -> str:
        return self.case_id


class ApprovalRequested(CaseEvent):
    """It names no quorum: that follows from `impact`, which the digest covers."""

    type: Literal["approval_requested"] = "approval_requested"
    run: Name
    call: Name
    tool: Name
    impact: Literal["high", "critical"]
    requester: Name
    digest: Name
    """Of the canonical action, which is kept sealed."""
    first_seconds: Seconds
    second_seconds: Seconds
    use_seconds: Seconds
    outcome_seconds: Seconds


class HandedOver(CaseEvent):
    type: Literal["handed_over"] = "handed_over"
    run: Name
    reason: Name
    message: str
    step: Count | None = None
    role: Name | None = None
    tool: Name | None = None
    resumable: bool
    """Whether the run waits for the answer. Outside a workflow it has ended."""
    seconds: Seconds


class RollbackRequested(CaseEvent, Signed):
    type: Literal["rollback_requested"] = "rollback_requested"
    run: Name
    call: Name
    tool: Name
    dry_run: bool
    use_seconds: Seconds
    outcome_seconds: Seconds


class Verdict(CaseEvent, Signed):
    """A person's word. It is signed over `opened`, so a copy fits no other case of the same id."""

    run: Name
    opened: Count
    """When the log appended the case's first record, in milliseconds since 1970."""
    note: Name | None = None


class Vote(Verdict):
    type: Literal["vote"] = "vote"
    role: Name
    digest: Name
    approve: bool


class Resolution(Verdict):
    """Settles a hand-over, or an action whose outcome is unknown."""

    type: Literal["resolution"] = "resolution"
    choice: Choice
    answer: Name | None = None
    """The digest of the answer, which is kept sealed."""


class Claim(CaseEvent):
    """The first claim in the log wins the right to run the action."""

    type: Literal["claim"] = "claim"
    holder: Name


class Outcome(CaseEvent):
    type: Literal["outcome"] = "outcome"
    holder: Name
    state: Literal["executed", "failed", "unknown"]
    error: Name | None = None
    """The exception's type."""


class CaseTick(CaseEvent):
    """Lets a case see the time. With an `id`, it is answered by a `CaseEcho`."""

    type: Literal["case_tick"] = "case_tick"


class CaseEcho(CaseEvent):
    type: Literal["case_echo"] = "case_echo"
    state: CaseState | None = None


class CaseChanged(CaseEvent):
    """A case's history, for figures and audit. Nothing is ever run on its word."""

    type: Literal["case_changed"] = "case_changed"
    kind: CaseKind
    run: Name
    revision: Count
    state: CaseState
    previous: CaseState | None = None
    """Absent when the case opens. Equal to `state` after the first of two approvals."""
    waited: float
    """Seconds since the case opened."""
    call: Name | None = None
    tool: Name | None = None
    impact: Literal["high", "critical"] | None = None
    dry_run: bool | None = None
    by: Name | None = None
    role: Name | None = None
    note: Name | None = None

    @property
    def key(self) -> str:
        return self.run


INBOX_EVENTS = (
    ApprovalRequested,
    HandedOver,
    RollbackRequested,
    Vote,
    Resolution,
    Claim,
    Outcome,
    CaseTick,
)
