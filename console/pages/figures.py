"""The six figures, the digest of stops, and the alerts."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Response

from ...replay.store.figures import digest, figures
from ..api.records import latest_alerts, period_of
from .frame import Page

router = APIRouter()


@router.get("/figures")
def figures_page(
    page: Page, span: Literal["24h", "7d", "30d", "all"] = "7d", group: str = ""
) -> Response:
    period = period_of(group, None if span == "all" else span)
    with page.bay.store.snapshot(fresh=False) as db:
        six, stops, alerts = figures(db, period), digest(db, period), latest_alerts(db, period, 50)
    wait = six.median_approval_wait
    return page.render(
        "figures.html",
        six=six,
        wait=None if wait is None else timedelta(seconds=wait),
        digest=stops,
        alerts=alerts,
        groups=sorted({route.group for route in page.bay.routes()}),
        group=group,
        span=span,
    )
