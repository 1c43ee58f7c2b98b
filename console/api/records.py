"""What has happened: audit trails, the six figures and alerts."""

from datetime import datetime
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Query

from ...replay.importers.times import parse_time
from ...replay.store import Snapshot
from ...replay.store.figures import Period, figures
from ...streams.audit.trail import run_trail, unknown_run
from ...streams.brakes.keyed import moment
from ...streams.columns import events
from ...streams.events.base import Alert
from ..access import Bay, Viewer

router = APIRouter(prefix="/api", tags=["records"])

Time = Annotated[str | None, Query(description="A time, or one so long ago, as in `7d`.")]

_ALERTS = """
FROM raw('alert')
WHERE NOT repeat AND ($group::VARCHAR IS NULL OR "group" = $group)
AND ($since::TIMESTAMPTZ IS NULL OR appended >= $since)
AND ($until::TIMESTAMPTZ IS NULL OR appended < $until)
ORDER BY appended DESC, "offset" DESC LIMIT $most
"""


class Raised(NamedTuple):
    at: datetime
    alert: Alert


def period_of(group: str | None = None, since: Time = None, until: Time = None) -> Period:
    start, end = (parse_time(text) if text else None for text in (since, until))
    return Period(group or None, start, end)


def latest_alerts(db: Snapshot, period: Period, most: int) -> list[Raised]:
    table = db.sql(_ALERTS, period._asdict() | {"most": most}).to_arrow_table()
    found = events(table, Alert)
    return [Raised(moment(at), alert) for _, at, alert in found if isinstance(alert, Alert)]


Within = Annotated[Period, Depends(period_of)]


@router.get("/runs/{run:name}")
def read_trail(run: str, bay: Bay, _: Viewer, payloads: bool = True) -> list[dict[str, Any]]:
    """The run's audit trail, as `sickbay audit export` writes it."""
    if entries := run_trail(bay.client.log, run, payloads=payloads):
        return [entry.as_json() for entry in entries]
    raise HTTPException(404, str(unknown_run(run)))


@router.get("/figures")
def read_figures(_: Viewer, period: Within, bay: Bay) -> dict[str, Any]:
    """The six figures. One with nothing to count is null."""
    with bay.store.snapshot() as db:
        six = figures(db, period)
    return vars(six) | {
        "rejections": [each._asdict() | {"rate": each.rate} for each in six.rejections],
        "guards": [each._asdict() for each in six.guards],
    }


@router.get("/alerts")
def list_alerts(
    _: Viewer, period: Within, bay: Bay, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Alert]:
    """The newest first."""
    with bay.store.snapshot() as db:
        raised = latest_alerts(db, period, limit)
    return [alert.model_copy(update={"time": alert.time or at}) for at, alert in raised]
