"""The stored log, and imported scores, as histories."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...detectors.records import STATES
from ...streams.columns import events
from ...streams.events.health import Override, Review, SettingsInForce
from ...streams.fold import Logged
from ...streams.health.catalog import catalog
from ...streams.settings import Settings
from ...streams.topics import REVIEWS
from ..store import Snapshot
from .history import History
from .incidents import Fault
from .reality import REAL_DECISION, Reality

_UNREAD = {"v", "type", "judged", "failed", "step"}
_COLUMNS = [name for name in Review.model_fields if name not in _UNREAD]
_IMPORTED_COLUMNS = [name for name in _COLUMNS if name != "id"]
"""The store has already left out repeats, and ids are the slowest column to read."""
_IN_GROUP = '($group IS NULL OR "group" = $group)'


def log_history(db: Snapshot, settings: Settings, group: str | None) -> History:
    controls = _controls(db, group)
    return History(
        name="the log",
        batches=lambda: _accepted_reviews(db),
        size=db.count(Review),
        is_log=True,
        controls=controls,
        realities=_realities(db, group),
        caveats=[*_caveats(db, controls, settings)],
        store=db,
        incidents=_marked(db, "reviews", group),
    )


def imported_history(db: Snapshot, group: str | None) -> History:
    return History(
        name="the imported history",
        batches=lambda: db.imported(_IMPORTED_COLUMNS, dictionary=True),
        incidents=_marked(db, "imported_scores WHERE time IS NOT NULL", group),
    )


def _marked(db: Snapshot, scores: str, group: str | None) -> list[Fault]:
    query = f"""
        SELECT start, "end", "group", agent, note FROM incidents
        WHERE {_IN_GROUP} AND "group" IN (SELECT "group" FROM {scores}) ORDER BY start
    """
    return [Fault(*row) for row in db.sql(query, {"group": group}).fetchall()]


def _accepted_reviews(db: Snapshot) -> Iterator[pa.RecordBatch]:
    """Repeats stay in, for the monitor to recognise just as it did. Dead letters do not."""
    query = "SELECT source_offset << 16 | source_partition FROM dead_letters WHERE source_topic = ?"
    refused = db.sql(query, [REVIEWS.name]).to_arrow_table().column(0).to_numpy()
    for batch in db.raw(Review, [*_COLUMNS, "offset", "appended", "partition"], dictionary=True):
        if len(refused):
            places = batch["offset"].to_numpy() << 16 | batch["partition"].to_numpy()
            batch = batch.filter(~np.isin(places, refused))
        yield batch


def _controls(db: Snapshot, group: str | None) -> dict[str, list[Logged]]:
    # The first copy that was not refused: a forgery may have taken a real override's id before it.
    overrides = f"""
        SELECT DISTINCT ON ("group", id) * FROM raw('override') AS event
        ANTI JOIN dead_letters
            ON (topic, partition, "offset") = (source_topic, source_partition, source_offset)
        WHERE {_IN_GROUP} AND signature IS NOT NULL ORDER BY "offset"
    """
    in_force = f"FROM raw('settings_in_force') WHERE NOT repeat AND {_IN_GROUP} ORDER BY \"offset\""
    controls: dict[str, list[Logged]] = defaultdict(list)
    for model, query in ((SettingsInForce, in_force), (Override, overrides)):
        for offset, appended, event in events(
            db.sql(query, {"group": group}).to_arrow_table(), model
        ):
            place = event.source_offset if isinstance(event, SettingsInForce) else offset
            controls[event.group].append(Logged(place, appended, event))
    return {name: sorted(own, key=lambda control: control.offset) for name, own in controls.items()}


def _realities(db: Snapshot, group: str | None) -> dict[str, Reality]:
    query = f"""
        SELECT "group", agent, source_offset AS "offset", epoch,
            list_position($states, previous) - 1 AS previous,
            list_position($states, state) - 1 AS state
        FROM decisions WHERE {_IN_GROUP} ORDER BY "group", source_offset
    """
    table: Any = db.sql(query, {"group": group, "states": list(STATES)}).to_arrow_table()
    records = np.zeros(len(table), REAL_DECISION)
    for name in ("offset", "epoch", "previous", "state"):
        records[name] = table[name].to_numpy()
    realities: dict[str, Reality] = {}
    start = 0
    for run in table["group"].value_counts().to_pylist():
        own = records[start : start + run["counts"]]
        agents = table["agent"].slice(start, len(own)).combine_chunks().dictionary_encode()
        own["agent"] = agents.indices.to_numpy()
        realities[run["values"]] = Reality(agents.dictionary.to_pylist(), own)
        start += len(own)
    return realities


def _caveats(db: Snapshot, controls: dict[str, list[Logged]], settings: Settings) -> Iterator[str]:
    if any(gap.topic == REVIEWS.name for gap in db.gaps):
        yield "Some scores had left the log before they were stored; the view gaps says which."
    detectors = catalog(settings.detectors)
    versions = {
        (control.event.settings.health.detector, control.event.detector_version)
        for own in controls.values()
        for control in own
        if isinstance(control.event, SettingsInForce)
    }
    for name, version in sorted(versions):
        if name in detectors and detectors[name].version != version:
            yield (
                f"The log was decided by version {version} of {name}, and is replayed with version "
                f"{detectors[name].version}."
            )
