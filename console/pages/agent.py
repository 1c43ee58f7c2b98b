"""One agent: its standing, its timeline, and the decisions that led here."""

from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Response

from ...replay.importers.times import parse_time
from ...replay.lab.report import Timeline
from ...replay.store import Snapshot
from ...streams.brakes.keyed import moment
from ...streams.events.health import Route
from ...streams.settings.health import Signal
from ..recent import Recent
from .fleet import card
from .frame import Page

router = APIRouter()

Span = Literal["latest", "1h", "24h", "7d", "30d"]

_LATEST = 300
_MOST_POINTS = 4000
_MOST_DECISIONS = 1000

# The agent's own scores, and those of the standbys that stood in for it. All is drawn by the log's
# clock, which decisions go by, and which no sender can set.
_SCORES = """
SELECT epoch(appended), agent = $agent, mode, coalesce(score, rules), task
FROM reviews
WHERE "group" = $group AND signal = $signal AND appended >= $since
AND (agent = $agent OR standby AND role = $role AND mode IN ('live', 'takeover'))
ORDER BY {order} LIMIT $most
"""
_DECISIONS = f"""
SELECT epoch_ms(appended), state, reason, task FROM decisions
WHERE "group" = $group AND agent = $agent ORDER BY revision DESC LIMIT {_MOST_DECISIONS}
"""
_SUCCESS = f"""
SELECT epoch(appended), (status = 'succeeded')::INT FROM run_ends
WHERE "group" = $group AND appended >= $since AND status NOT IN ('cancelled', 'suspended')
ORDER BY hash("offset") LIMIT {_MOST_POINTS}
"""


@router.get("/agents/{group:name}/{agent:name}")
def agent_page(
    group: str, agent: str, page: Page, span: Span = "latest", signal: str | None = None
) -> Response:
    bay = page.bay
    route = next((r for r in bay.routes() if (r.group, r.agent) == (group, agent)), None)
    if not route:
        raise HTTPException(404, f"the group {group!r} has no agent {agent!r}")
    signals = bay.watch.history.signals(route)
    shown = next((each for each in signals if signal in (None, each.signal)), None)
    with bay.store.snapshot(fresh=False) as db:
        decisions = _ask(db, _DECISIONS, group=group, agent=agent)
        scores = _scores(db, route, shown, span) if shown else []
        timeline = None
        if shown and scores:
            scale = bay.health(group).signal(shown.signal)
            timeline = _timeline(db, route, shown, scale, scores, decisions)
    return page.render(
        "agent.html",
        card=card(bay, route),
        timeline=timeline,
        decisions=decisions[:30],
        scores=[row for row in reversed(scores) if row[1]][:12] if span == "latest" else [],
        signals=[each.signal for each in signals],
        signal=shown and shown.signal,
        span=span,
    )


def _scores(db: Snapshot, route: Route, shown: Recent, span: Span) -> list[Any]:
    """The latest, or an even sample of the span; oldest first."""
    latest = span == "latest"
    rows = _ask(
        db,
        _SCORES.format(order='"offset" DESC' if latest else 'hash("offset")'),
        group=route.group,
        agent=route.agent,
        signal=shown.signal,
        role=None if shown.standby else shown.role,
        since=moment(0) if latest else parse_time(span),
        most=_LATEST if latest else _MOST_POINTS,
    )
    rows.reverse()
    return sorted(rows, key=lambda row: row[0])


def _timeline(
    db: Snapshot,
    route: Route,
    shown: Recent,
    scale: Signal,
    scores: list[Any],
    decisions: list[Any],
) -> Timeline:
    def times(own: bool, mode: str) -> list[float]:
        return [row[0] for row in scores if row[1:3] == (own, mode)]

    start = scores[0][0]
    since = datetime.fromtimestamp(start, UTC)
    success = _ask(db, _SUCCESS, group=route.group, since=since)
    marks = {
        "Standby": times(False, "live"),
        "Takeover": times(False, "takeover"),
        "Probe": times(True, "probe"),
    }
    return Timeline(
        title=f"Signal: {shown.signal}"
        + ("" if scale == Signal() else ", scaled so that 1 is best"),
        axis="time",
        scores=[(at, scale.share(v)) for at, own, _, v, _ in scores if own and v is not None],
        threshold=[(start, route.threshold)],
        states={"State": [(at / 1000, state) for at, state, *_ in reversed(decisions)]},
        marks={lane: own for lane, own in marks.items() if own},
        success=sorted(success),
    )


def _ask(db: Snapshot, query: str, **values: object) -> list[Any]:
    return db.db.execute(query, values).fetchall()
