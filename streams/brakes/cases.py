"""The life of a case. Pure: the monitor and every reader of the inbox run these same rules.

approval    pending -> approved -> claimed -> executed | failed | unknown
            pending, approved -> denied | expired
rollback    approved -> claimed -> executed | failed | unknown
hand-over   pending -> answered | retried | cancelled | expired
any         unknown -> answered | retried | cancelled, or the true outcome if it comes late
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ..events.base import Signed, Value
from ..events.inbox import (
    ApprovalRequested,
    CaseKind,
    CaseState,
    Choice,
    Claim,
    HandedOver,
    Outcome,
    Resolution,
    RollbackRequested,
    Verdict,
    Vote,
)
from ..fold import Logged
from .keyed import later

Request = ApprovalRequested | HandedOver | RollbackRequested
Objection = Callable[[Signed], str | None]

QUORUM = {"high": 1, "critical": 2}
_RESOLVED: dict[Choice, CaseState] = {
    "answer": "answered",
    "retry": "retried",
    "cancel": "cancelled",
}


class Case(Value):
    """Times are the log's, in milliseconds since 1970."""

    v: Literal[1] = 1
    request: Request
    opened: int
    state: CaseState
    revision: int = 0
    deadline: int | None = None
    votes: tuple[Vote, ...] = ()
    holder: str | None = None
    error: str | None = None
    resolution: Resolution | None = None

    @property
    def id(self) -> str:
        return self.request.case_id

    @property
    def kind(self) -> CaseKind:
        if isinstance(self.request, ApprovalRequested):
            return "approval"
        return "handover" if isinstance(self.request, HandedOver) else "rollback"

    @property
    def needs_person(self) -> bool:
        return self.state in ("pending", "unknown")

    @property
    def is_open(self) -> bool:
        return self.needs_person or self.state in ("approved", "claimed")

    @property
    def summary(self) -> str:
        request = self.request
        if self.state == "unknown":
            return f"{request.tool} was started, and nobody knows whether it took effect"
        if isinstance(request, HandedOver):
            return request.message
        if isinstance(request, RollbackRequested):
            return f"{'dry run of the ' if request.dry_run else ''}rollback of {request.tool}"
        approvals = f"{sum(vote.approve for vote in self.votes)} of {QUORUM[request.impact]}"
        return f"{request.tool} ({request.impact}) for {request.requester}: {approvals} approvals"

    def becomes(self, state: CaseState, deadline: int | None = None, **changes: Any) -> "Case":
        update = {"state": state, "deadline": deadline, "revision": self.revision + 1}
        return self.model_copy(update=update | changes)


class Evolved(NamedTuple):
    case: Case | None
    refusal: str | None = None


def evolve(case: Case | None, logged: Logged, objection: Objection) -> Evolved:
    """Time passes first, so that nothing which comes after a deadline can count."""
    event, now = logged.event, logged.appended
    if case is None:
        if isinstance(event, Request):
            return _open(event, now, objection)
        return Evolved(None, "no such case" if isinstance(event, Verdict) else None)
    case = age(case, now)
    if isinstance(event, Verdict) and event.id not in _verdict_ids(case):
        if refusal := objection(event) or why_not(case, event):
            return Evolved(case, refusal)
        return Evolved(_judge(case, event, now))
    request = case.request
    if (
        isinstance(event, Claim)
        and case.state == "approved"
        and not isinstance(request, HandedOver)
    ):
        deadline = later(now, request.outcome_seconds)
        return Evolved(case.becomes("claimed", deadline, holder=event.holder))
    if isinstance(event, Outcome) and _is_awaited(case, event):
        return Evolved(case.becomes(event.state, error=event.error))
    return Evolved(case)


def age(case: Case, now: int) -> Case:
    if case.deadline is None or now < case.deadline:
        return case
    return case.becomes("unknown" if case.state == "claimed" else "expired")


def why_not(case: Case, verdict: Verdict) -> str | None:
    """Why a verdict cannot count, whoever signed it."""
    if verdict.opened != case.opened:
        return "this was signed for another case"
    if isinstance(verdict, Vote):
        return _why_not_vote(case, verdict)
    if case.state == "unknown" or (case.kind, case.state) == ("handover", "pending"):
        return None
    return f"{case.kind} {case.id} is {case.state}, and waits for no answer"


def _why_not_vote(case: Case, vote: Vote) -> str | None:
    request = case.request
    if not isinstance(request, ApprovalRequested):
        return f"{case.id} is a {case.kind}, which takes no votes"
    if vote.digest != request.digest:
        return "this was signed for another action"
    if case.state != "pending" and (vote.approve or case.state != "approved"):
        return f"approval {case.id} is already {case.state}"
    if not vote.approve:
        return None
    if _same(vote.by, request.requester):
        return f"{vote.by} requested this action; someone else must approve it"
    for earlier in case.votes:
        if _same(vote.by, earlier.by):
            return f"{vote.by} has approved already; the second approval must be someone else's"
        if _same(vote.role, earlier.role):
            return f"{earlier.by} has approved for {vote.role}; the second must be in another role"
    return None


def _open(request: Request, now: int, objection: Objection) -> Evolved:
    state: CaseState = "pending"
    if isinstance(request, RollbackRequested):
        if refusal := objection(request):
            return Evolved(None, refusal)
        # From when it was signed, so that a copy is no good once the original has left the log.
        signed = round(request.time.timestamp() * 1000) if request.time else now
        state, deadline = "approved", later(min(now, signed), request.use_seconds)
    else:
        seconds = request.seconds if isinstance(request, HandedOver) else request.first_seconds
        deadline = later(now, seconds)
    return Evolved(Case(request=request, opened=now, state=state, deadline=deadline))


def _judge(case: Case, verdict: Verdict, now: int) -> Case:
    if isinstance(verdict, Resolution):
        return case.becomes(_RESOLVED[verdict.choice], resolution=verdict)
    request = case.request
    assert isinstance(verdict, Vote)
    assert isinstance(request, ApprovalRequested)
    votes = (*case.votes, verdict)
    if not verdict.approve:
        return case.becomes("denied", votes=votes)
    if len(votes) < QUORUM[request.impact]:
        return case.becomes("pending", later(now, request.second_seconds), votes=votes)
    return case.becomes("approved", later(now, request.use_seconds), votes=votes)


def _is_awaited(case: Case, outcome: Outcome) -> bool:
    is_news = case.state in ("claimed", "unknown") and outcome.state != case.state
    return is_news and outcome.holder == case.holder


def _verdict_ids(case: Case) -> list[str | None]:
    return [verdict.id for verdict in (*case.votes, case.resolution) if verdict]


def _same(name: str, other: str) -> bool:
    return name.strip().casefold() == other.strip().casefold()
