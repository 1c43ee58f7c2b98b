"""The kill switch, and rollbacks."""

from fastapi import APIRouter

from ...streams.brakes.cases import Case
from ...streams.events.base import Name, Value
from ...streams.events.brakes import Kill, KillScope
from ..access import Bay, Operator, ViewerOrSender
from ..bodies import Order

router = APIRouter(prefix="/api", tags=["brakes"])


class KillOrder(Order):
    scope: KillScope
    target: Name | None = None
    group: Name | None = None
    """Without one, every group."""
    note: Name | None = None


class Killed(Value):
    kill: Kill
    warning: str | None
    """Why it may stop nothing."""


class RollbackOrder(Order):
    run: Name
    call: str = ""
    """Which action, if the run has several."""
    dry_run: bool = False


@router.get("/kills")
def list_kills(bay: Bay, _: ViewerOrSender) -> list[Kill]:
    """Those in force."""
    return bay.desk.kills()


@router.post("/kills")
def kill(order: KillOrder, bay: Bay, person: Operator) -> Killed:
    made = bay.desk.kill(person, order.scope, order.target, order.group, order.note)
    bay.watch.look_at_desk()
    return Killed(kill=made, warning=bay.desk.doubt_about(made))


@router.post("/kills/{kill_id:name}/lift")
def lift_kill(kill_id: str, bay: Bay, person: Operator) -> Kill:
    lifted = bay.desk.lift(person, kill_id)
    bay.watch.look_at_desk()
    return lifted


@router.post("/rollbacks", status_code=202)
def roll_back(order: RollbackOrder, bay: Bay, person: Operator) -> Case:
    """Asks any process that has the tool to undo a call. The case shows how that goes."""
    return bay.desk.roll_back(person, order.run, order.call, dry_run=order.dry_run)
