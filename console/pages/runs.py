"""The latest runs, and one run's audit trail."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import RedirectResponse

from ...replay.store import Snapshot
from ...replay.store.tables import name_of
from ...streams.audit.chain import AUDITED
from ...streams.audit.trail import in_order, occurred
from ...streams.brakes.keyed import moment
from ...streams.columns import events
from ...streams.events.base import Event
from ...streams.events.health import Review
from ...streams.events.runs import Output, RunEvent, RunFinished, RunStarted, ToolCall
from ...streams.fold import Logged
from ...streams.links import path_of
from ...streams.payloads import read_payloads
from .frame import Page

router = APIRouter()

ENTRIES = 200
_SCORES_LEAD_MS = 60_000
_UNSHOWN = {
    *Event.model_fields,
    *("type", "run", "task", "payloads", "input", "call", "case_id"),
    *("signer", "signature", "epoch", "revision"),
}

_LATEST = """
WITH started AS (
    SELECT "group", run, session, "offset", coalesce(time, appended) AS time, appended
    FROM run_starts ORDER BY appended DESC, "offset" DESC LIMIT 50
), ended AS (FROM run_ends WHERE appended >= (SELECT min(appended) FROM started))
SELECT
    started."group", started.run, session, epoch_ms(started.time), status,
    epoch(coalesce(ended.time, ended.appended) - started.time)
FROM started ASOF LEFT JOIN ended
ON started."group" = ended."group" AND started.run = ended.run AND started."offset" < ended."offset"
ORDER BY started.appended DESC, started."offset" DESC
"""


@router.get("/runs")
def latest_runs(page: Page, run: str = "") -> Response:
    if run.strip():
        return RedirectResponse(path_of("runs", run.strip()))
    with page.bay.store.snapshot(fresh=False) as db:
        return page.render("runs.html", runs=db.sql(_LATEST).fetchall())


@router.get("/runs/{run:name}")
def run_page(
    run: str, page: Page, whole: bool = False, skip: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """On Kafka, finding payloads takes a scan, so the page asks for them once it is shown."""
    bay = page.bay
    whole = whole or not bay.settings.url
    with bay.store.snapshot(fresh=not bay.watch.trouble) as db:
        trail = _stored_trail(db, run)
    if not trail:
        raise HTTPException(404, f"nothing is recorded of a run {run!r}")
    entries = trail[skip : skip + ENTRIES]
    every = [event for _, _, event in trail]
    refs = [ref for entry in entries for ref in _refs(entry.event).values()]
    has_effects = any(isinstance(e, ToolCall) and e.impact != "low" for e in every)
    last = next((e for e in reversed(every) if isinstance(e, RunStarted | RunFinished)), None)
    return page.render(
        "run.html",
        run=run,
        status=last.status if isinstance(last, RunFinished) else last and "running",
        trail=trail,
        entries=[(occurred(e), e.event, _facts(e.event), _refs(e.event)) for e in entries],
        payloads=read_payloads(bay.client.log, refs) if whole else None,
        reversible=bay.desk.reversible(run) if whole and has_effects else [],
        skip=skip,
        step=ENTRIES,
    )


def _stored_trail(db: Snapshot, run: str) -> list[Logged]:
    """The audited events, and among them the scores that the run's outputs were given."""

    def read(model: type[Event], source: str, *values: object) -> list[Logged]:
        if not db.count(model):
            return []
        table = db.sql(f'FROM {source} ORDER BY "offset"', [run, *values]).to_arrow_table()
        return list(events(table, model))

    trail: list[Logged] = []
    for model in (model for topic in AUDITED for model in topic.events):
        trail += read(model, f"raw('{name_of(model)}') WHERE run = ? AND NOT repeat")
    since = moment(min((entry.appended - _SCORES_LEAD_MS for entry in trail), default=0))
    trail += read(Review, "raw('review') WHERE task = ? AND appended >= ? AND NOT repeat", since)
    return _outputs_first(in_order(trail))


def _outputs_first(trail: list[Logged]) -> list[Logged]:
    """An output is logged once it is known to be used or not, but reads best before its review."""
    reviewed: dict[tuple[object, ...], int] = {}
    places: list[float] = []
    for place, (_, _, event) in enumerate(trail):
        if isinstance(event, Review):
            reviewed.setdefault((event.client, event.step, event.agent), place)
        elif isinstance(event, Output):
            place = reviewed.pop((event.client, event.step, event.agent), place) - 0.5
        places.append(place)
    return [trail[n] for n in sorted(range(len(trail)), key=places.__getitem__)]


def _refs(event: Event) -> dict[str, Any]:
    return (isinstance(event, RunEvent) and event.payloads) or {}


def _facts(event: Event) -> dict[str, Any]:
    facts = event.model_dump(exclude=_UNSHOWN, exclude_defaults=True)
    if facts.get("role") == facts.get("agent"):
        facts.pop("role", None)
    return facts
