"""What other settings would have decided, drawn against what really happened."""

import threading

from fastapi import APIRouter, Request, Response

from ...replay.lab.changes import apply_command
from ...replay.lab.history import Selection
from ...replay.lab.replay import replay
from ...replay.lab.replay_report import replay_report
from ...streams.health.catalog import catalog
from ...streams.settings.health import HealthSettings
from ..api.records import period_of
from .frame import Page

router = APIRouter()

_LABELS = {
    "threshold": "Low is below",
    "window": "Window, in scores",
    "watch_at": "Watch at, lows",
    "isolate_at": "Isolate at, lows",
    "probe_every": "Probe every, tasks",
    "restore_after": "Restore after, passes",
    "peer_margin": "Margin below peers",
    "peer_min_scores": "Scores that a peer needs",
    "false_per_1000": "False isolations per 1,000",
    "false_per_month": "False isolations a month",
}
_one_at_a_time = threading.Lock()
"""A replay uses every core."""


@router.get("/replay")
def replay_page(request: Request, page: Page, group: str = "", agent: str = "") -> Response:
    bay, given = page.bay, request.query_params
    routes = bay.routes()
    groups = sorted({route.group for route in routes})
    group = group or next(iter(groups), "")
    agents = sorted(route.agent for route in routes if route.group == group)
    in_force = bay.health(group).health
    detectors = catalog(bay.settings.detectors)
    chosen = given.get("detector") or in_force.detector
    reads = detectors[chosen].reads if chosen in detectors else frozenset[str]()
    return page.render(
        "replay.html",
        groups=groups,
        group=group,
        agents=agents,
        agent=agent if agent in agents else "",
        detectors=[name for name in detectors if name != "none"],
        chosen=chosen,
        in_force=in_force,
        fields={name: label for name, label in _LABELS.items() if name in reads},
        given=given,
    )


@router.get("/replay/result")
def replay_result(
    request: Request, page: Page, group: str, agent: str = "", since: str = ""
) -> Response:
    given = request.query_params.items()
    changes = {
        name: value for name, value in given if value and name in HealthSettings.model_fields
    }
    selection = Selection(group, agent or None, period_of(since=since).since)
    with _one_at_a_time, page.bay.store.snapshot(fresh=False) as db:
        result = replay(db, changes, selection, timelines=3, settings=page.bay.settings)
    return page.render(
        "replayed.html",
        report=replay_report(result, most_rows=20),
        group=group,
        changes=changes,
        command=apply_command(changes, group),
    )
