"""Scores in, routes out, and an operator's word on either."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BeforeValidator, Field

from ...detectors.machine import Action
from ...replay.lab.changes import changed
from ...streams.errors import BadInput
from ...streams.events.base import Name, Value
from ...streams.events.health import Review, Route
from ...streams.health import operator
from ...streams.settings.health import GroupHealth
from ..access import Bay, Operator, Sender, ViewerOrSender
from ..bodies import Order

router = APIRouter(prefix="/api", tags=["agents"])

MAX_SCORES = 10_000


def _listed(given: Any) -> Any:
    return [given] if type(given) is dict else given


Scores = Annotated[
    list[Review],
    Field(max_length=MAX_SCORES, fail_fast=True),
    BeforeValidator(_listed, json_schema_input_type=Review | list[Review]),
    Body(),
]


class Accepted(Value):
    accepted: int


class OverrideOrder(Order):
    group: Name
    agent: Name
    action: Action
    note: Name | None = None


class SettingsOrder(Order):
    group: Name
    changes: dict[Name, str | int | float | bool]


@router.post("/scores", status_code=202)
def post_scores(scores: Scores, bay: Bay, _: Sender) -> Accepted:
    """Takes one score or a list, all or none. Give each an `id`, and a retry counts once."""
    for number, score in enumerate(scores):
        if (score.score, score.rules, score.judged) == (None, None, None):
            raise BadInput(f'body.{number} has no score; if the judge gave none, set "judged"')
        if objection := bay.off_scale(score):
            raise BadInput(f"body.{number}.score: {objection}")
    bay.publish(scores)
    return Accepted(accepted=len(scores))


@router.get("/routes")
def list_routes(
    bay: Bay, _: ViewerOrSender, group: str | None = None, agent: str | None = None
) -> list[Route]:
    """An agent serves in NORMAL and WATCH. One that is not listed has sent no score, and serves."""
    wanted = (r for r in bay.routes() if group in (None, r.group) and agent in (None, r.agent))
    return sorted(wanted, key=lambda route: (route.group, route.agent))


@router.post("/overrides")
def override_agent(order: OverrideOrder, bay: Bay, person: Operator) -> Route:
    """Isolates, restores, pins or re-baselines an agent. Answers once that has taken effect."""
    if not list_routes(bay, person, order.group, order.agent):
        raise BadInput(f"the group {order.group!r} has no agent {order.agent!r}")
    return operator.override(bay.client, bay.settings, by=person.name, **order.model_dump())


@router.post("/settings")
def apply_settings(order: SettingsOrder, bay: Bay, person: Operator) -> GroupHealth:
    """Changes settings under `[health]` for a whole group, with no restart."""
    if not list_routes(bay, person, order.group):
        raise BadInput(f"no group {order.group!r} has sent a score")
    return operator.apply_settings(
        bay.client,
        bay.settings,
        by=person.name,
        group=order.group,
        change=lambda settings: changed(settings, order.changes),
    )
