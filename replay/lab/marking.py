"""Marking incidents in the log."""

import hashlib
from contextlib import closing
from datetime import datetime

from pydantic import ValidationError

from ...streams.errors import BadInput, describe
from ...streams.events.incidents import Incident
from ...streams.log import open_log
from ...streams.settings import Settings
from ...streams.topics import message
from ..store import connect


def mark_incident(
    settings: Settings,
    group: str,
    agent: str | None,
    start: datetime,
    end: datetime,
    note: str | None = None,
) -> Incident:
    """Marking the same start again replaces the end and the note."""
    if end < start:
        raise BadInput("an incident cannot end before it starts")
    name = hashlib.sha256(repr((group, agent, start.timestamp())).encode()).hexdigest()[:8]
    try:
        incident = Incident(id=name, group=group, agent=agent, start=start, end=end, note=note)
    except ValidationError as error:
        raise BadInput(describe(error)) from None
    _write(settings, incident)
    return incident


def withdraw_incident(settings: Settings, name: str) -> None:
    with connect(settings) as db:
        found = db.sql("SELECT * EXCLUDE appended FROM incidents WHERE id = ?", [name]).to_dicts()
    if not found:
        raise BadInput(f"no incident has the id {name!r}; sickbay incident list shows them")
    _write(settings, Incident(**found[0], withdrawn=True))


def _write(settings: Settings, incident: Incident) -> None:
    with closing(open_log(settings)) as log:
        log.append([message(incident)])
