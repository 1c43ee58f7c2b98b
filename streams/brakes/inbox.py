"""The monitor's fold over the inbox: it publishes each case's history, and raises its alerts."""

from ..events.base import Alert, Event
from ..events.brakes import ToolRejected
from ..events.inbox import (
    ApprovalRequested,
    CaseChanged,
    CaseEcho,
    CaseTick,
    HandedOver,
    RollbackRequested,
    Vote,
)
from ..fold import Logged
from ..settings import Settings
from ..signing import Keyring
from ..topics import INBOX
from .cases import Case, age, evolve
from .keyed import KeyedFold, moment


class InboxProcessor(KeyedFold[Case]):
    name = "inbox"
    topic = INBOX
    state_type = Case

    def __init__(self, settings: Settings) -> None:
        self._objection = Keyring(settings).objection

    def step(self, state: Case | None, logged: Logged) -> tuple[Case | None, list[Event | str]]:
        event, now = logged.event, logged.appended
        aged = age(state, now) if state else None
        case, refusal = evolve(aged, logged, self._objection)
        results: list[Event | str] = [refusal] if refusal else []
        for before, after in ((state, aged), (aged, case)):
            if after and after is not before:
                change = _change(before, after, now)
                results += [change, *_consequences(after, change)]
        if isinstance(event, CaseTick) and event.id:
            seen = case.state if case else None
            results.append(CaseEcho(group=event.group, id=event.id, case_id=event.key, state=seen))
        return case, results


def _change(before: Case | None, case: Case, now: int) -> CaseChanged:
    request = case.request
    voted = before and len(case.votes) > len(before.votes)
    verdict = case.votes[-1] if voted else case.resolution
    asked_by = request.by if isinstance(request, RollbackRequested) and not before else None
    return CaseChanged(
        group=request.group,
        id=f"{case.id[:200]}:{case.revision}",
        time=moment(now),
        case_id=case.id,
        kind=case.kind,
        run=request.run,
        revision=case.revision,
        state=case.state,
        previous=before.state if before else None,
        waited=(now - case.opened) / 1000,
        call=None if isinstance(request, HandedOver) else request.call,
        tool=request.tool,
        impact=request.impact if isinstance(request, ApprovalRequested) else None,
        dry_run=request.dry_run if isinstance(request, RollbackRequested) else None,
        by=verdict.by if verdict else asked_by,
        role=verdict.role if isinstance(verdict, Vote) else None,
        note=verdict.note if verdict else None,
    )


def _consequences(case: Case, change: CaseChanged) -> list[Event]:
    def alert(kind: str, text: str) -> list[Event]:
        about = change.model_dump(include={"group", "id", "time", "run"})
        return [Alert(**about, kind=kind, message=text, subject=case.id)]

    match case.kind, case.state:
        case "approval", "pending":
            return alert("approval_requested", f"Approval needed: {case.summary}")
        case "approval", "denied" | "expired" as reason:
            about = change.model_dump(include={"group", "id", "time", "run", "tool", "case_id"})
            return [ToolRejected(**about, reason=reason)]
        # A step that failed has raised its alert as a stop.
        case "handover", "pending" if getattr(case.request, "reason", None) != "retry_limit":
            return alert("outcome_unknown", case.summary)
        case "rollback", "failed":
            return alert("rollback_failed", f"The {case.summary} raised {case.error}")
        case "rollback", "expired":
            return alert("rollback_failed", f"No process with the tool took up the {case.summary}")
        case _, "unknown":
            return alert("outcome_unknown", case.summary)
        case _:
            return []
