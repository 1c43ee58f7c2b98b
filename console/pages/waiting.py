"""The inbox: approvals, hand-overs and sampled calls, each with the exact action."""

import math
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Response

from ...streams.brakes.cases import QUORUM, Case, why_not
from ...streams.brakes.desk import Desk
from ...streams.brakes.people import Person
from ...streams.brakes.vault import Unreadable
from ...streams.events.inbox import ApprovalRequested, Vote
from .frame import Page

router = APIRouter()

CASES = 20
_SAMPLES = 10
_SETTLED = 10


class Waiting(NamedTuple):
    case: Case
    arguments: dict[str, Any] | None = None
    obstacle: str | None = None
    """Why this person cannot approve it."""
    unredacted: dict[str, Any] | None = None
    """For an approver, if redaction has hidden anything."""


@router.get("/inbox")
def inbox(page: Page, skip: Annotated[int, Query(ge=0)] = 0, first: str = "") -> Response:
    """`first` is the case that an alert has linked to."""
    desk = page.bay.desk
    cases, samples = desk.cases(), desk.samples()
    waiting = [case for case in cases if case.needs_person]
    waiting.sort(key=lambda case: (case.id != first, case.deadline or math.inf))
    return page.render(
        "inbox.html",
        waiting=[_with_action(desk, case, page.person) for case in waiting[skip : skip + CASES]],
        total=len(waiting),
        skip=skip,
        step=CASES,
        quorum=QUORUM,
        over=next((case for case in cases if case.id == first and not case.needs_person), None),
        samples=samples[:_SAMPLES],
        sample_count=len(samples),
        settled=[case for case in reversed(cases) if not case.needs_person][:_SETTLED],
    )


@router.get("/inbox/samples/{run:name}/{call:name}")
def sampled_call(run: str, call: str, page: Page) -> Response:
    return page.render("call.html", details=page.bay.desk.call_details(run, call))


def _with_action(desk: Desk, case: Case, person: Person) -> Waiting:
    try:
        arguments = desk.arguments(case)
    except Unreadable as error:
        return Waiting(case, obstacle=str(error))
    if not (
        isinstance(case.request, ApprovalRequested) and person.role and "approve" in person.rights
    ):
        return Waiting(case, arguments)
    about = case.request.model_dump(include={"group", "run", "case_id", "digest"})
    vote = Vote(**about, opened=case.opened, by=person.name, role=person.role, approve=True)
    exact = desk.exact_arguments(person, case)
    return Waiting(case, arguments, why_not(case, vote), None if exact == arguments else exact)
