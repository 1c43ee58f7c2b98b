"""What waits for a person: approvals, hand-overs and sampled calls."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body

from ...streams.brakes.cases import Case
from ...streams.events.base import Name, Value
from ...streams.events.brakes import Sampled, SampleReviewed
from ...streams.events.inbox import Choice
from ..access import Approver, Bay, Operator, Viewer
from ..backend import Backend
from ..bodies import Order

router = APIRouter(prefix="/api", tags=["inbox"])


class Remark(Order):
    note: Name | None = None


class Answer(Remark):
    choice: Choice
    answer: Any = None
    """With the choice `answer`: the step's output, or the action's result."""


class SampleVerdict(Remark):
    verdict: Literal["accepted", "flagged"]


class CaseDetail(Value):
    case: Case
    arguments: dict[str, Any] | None
    """Of an approval's action."""


class Decided(Value):
    case: Case
    warning: str | None
    """Why the decision will not take effect yet."""


OptionalRemark = Annotated[Remark, Body(default_factory=Remark)]


@router.get("/cases")
def list_cases(bay: Bay, _: Viewer, settled: bool = False) -> list[Case]:
    """Those that need a person, oldest first. With `settled`, the others too."""
    return [case for case in bay.desk.cases() if settled or case.needs_person]


@router.get("/cases/{case_id:name}")
def read_case(case_id: str, bay: Bay, person: Viewer, exact: bool = False) -> CaseDetail:
    """With `exact`, which is for approvers, nothing is redacted."""
    case = bay.desk.case(case_id)
    arguments = bay.desk.exact_arguments(person, case) if exact else bay.desk.arguments(case)
    return CaseDetail(case=case, arguments=arguments)


@router.post("/cases/{case_id:name}/approve")
def approve(case_id: str, remark: OptionalRemark, bay: Bay, person: Approver) -> Decided:
    return _decided(bay, bay.desk.approve(person, case_id, remark.note))


@router.post("/cases/{case_id:name}/reject")
def reject(case_id: str, remark: OptionalRemark, bay: Bay, person: Approver) -> Decided:
    return _decided(bay, bay.desk.reject(person, case_id, remark.note))


@router.post("/cases/{case_id:name}/resolve")
def resolve(case_id: str, given: Answer, bay: Bay, person: Operator) -> Decided:
    """Settles a hand-over, or an action whose outcome is unknown."""
    return _decided(bay, bay.desk.resolve(person, case_id, given.choice, given.answer, given.note))


@router.get("/samples")
def list_samples(bay: Bay, _: Viewer) -> list[Sampled]:
    return bay.desk.samples()


@router.post("/samples/{call:name}/review")
def review_sample(call: str, given: SampleVerdict, bay: Bay, person: Operator) -> SampleReviewed:
    return bay.desk.review(person, call, given.verdict, given.note)


def _decided(bay: Backend, case: Case) -> Decided:
    bay.watch.look_at_desk()
    return Decided(case=case, warning=bay.desk.warning(case))
