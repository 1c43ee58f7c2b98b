"""Every agent at a glance, those that need attention first."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from ...replay.store.figures import ALL_TIME
from ...streams.events.health import Route, State
from ..api.records import latest_alerts
from ..backend import Backend
from ..recent import KEPT, Recent
from .frame import Page

router = APIRouter()

CARDS = 36
_URGENCY: tuple[State, ...] = ("ISOLATED", "PROBING", "WATCH", "NORMAL")


class Bar(NamedTuple):
    slot: int
    """From the left."""
    height: float
    """From 0 to 1, where 1 is best."""
    failed: bool
    takeover: bool


class Card(NamedTuple):
    route: Route
    since: datetime | None
    recent: Recent | None
    bars: list[Bar]


@router.get("/")
def fleet(
    request: Request,
    page: Page,
    state: State | None = None,
    group: str | None = None,
    find: str = "",
    skip: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    routes = [route for route in page.bay.routes() if group in (None, route.group)]
    routes.sort(key=lambda route: (_natural(route.group), _natural(route.agent)))
    groups: dict[str, list[Route]] = defaultdict(list)
    for route in routes:
        groups[route.group].append(route)
    wanted = find.strip().casefold()
    found = [
        route
        for route in sorted(routes, key=lambda route: _URGENCY.index(route.state))
        if state in (None, route.state) and wanted in f"{route.group}/{route.agent}".casefold()
    ]
    with page.bay.store.snapshot(fresh=False) as db:
        alerts = latest_alerts(db, ALL_TIME._replace(group=group), 7)
    return page.render(
        "fleet.html",
        counts=Counter(route.state for route in routes),
        total=len(routes),
        groups=groups,
        cards=[card(page.bay, route) for route in found[skip : skip + CARDS]],
        found=len(found),
        filters={"state": state, "group": group, "find": find},
        skip=skip,
        step=CARDS,
        slots=KEPT,
        alerts=alerts,
        address=str(page.bay.settings.console.url or request.base_url).rstrip("/"),
    )


def _natural(name: str) -> str:
    """Sorts `agent-2` before `agent-10`."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), name)


def card(bay: Backend, route: Route) -> Card:
    history = bay.watch.history
    recent = next(iter(history.signals(route)), None)
    bars: list[Bar] = []
    if recent:
        signal = bay.health(route.group).signal(recent.signal)
        first = KEPT - len(recent.scores)
        for slot, (score, failed, takeover) in enumerate(recent.scores.values(), first):
            height = signal.share(score)
            failed = height < route.threshold if failed is None else failed
            bars.append(Bar(slot, height, failed, takeover))
    return Card(route, history.changed.get((route.group, route.agent)), recent, bars)
