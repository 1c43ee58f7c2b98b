"""The stored tables: one for each type of event on a topic that keeps its history."""

from collections.abc import Iterator
from functools import cache

import pyarrow as pa

from ...streams import columns
from ...streams.events.base import Event
from ...streams.events.health import Review
from ...streams.events.imports import ScoresImported
from ...streams.fold import Rejected
from ...streams.log import Batch
from ...streams.topics import TOPICS
from . import blocks

STORED = tuple(topic for topic in TOPICS if not topic.compacted)
"""Compacted topics hold payloads, which must stay erasable, or copies of what is stored."""

IMPORTED = "imported_score"
UNREADABLE = "unreadable"

_APPENDED = pa.timestamp("ms", "UTC")


def name_of(model: type[Event]) -> str:
    return model.model_fields["type"].default


_MODELS = {
    name_of(model): model
    for topic in STORED
    for model in topic.events
    if model is not ScoresImported
}

FIELDS = {name: tuple(model.model_fields) for name, model in _MODELS.items()} | {
    IMPORTED: tuple(Review.model_fields),
    UNREADABLE: ("reason",),
}
"""Each table's own columns: enough to notice a changed event, and far quicker than `schema`."""


@cache
def schema(table: str) -> pa.Schema:
    if table == UNREADABLE:
        own = pa.schema({"reason": pa.string(), "offset": pa.int64(), "appended": _APPENDED})
    else:
        own = blocks.schema() if table == IMPORTED else columns.schema(_MODELS[table])
    place = pa.schema({"topic": pa.string(), "partition": pa.int32(), "repeat": pa.bool_()})
    return pa.unify_schemas([own, place])


def split(batch: Batch) -> Iterator[tuple[str, pa.Table]]:
    """The batch's records as rows of their tables, still without topic, partition and repeat."""
    decoded = columns.decode_columns(batch)
    rejected = list(decoded.rejected)
    for model, rows in decoded.tables.items():
        if model is not ScoresImported:
            yield name_of(model), rows
            continue
        for offset, appended, event in columns.events(rows, model):
            assert isinstance(event, ScoresImported)
            if scores := blocks.unpack(event, offset, appended):
                yield IMPORTED, scores
            else:
                rejected.append(Rejected(offset, "parquet: not a block of scores"))
    if rejected:
        appended = dict(zip(batch.offsets, batch.appended, strict=True))
        offsets, reasons = zip(*sorted(rejected), strict=True)
        times = pa.array([appended[offset] for offset in offsets], _APPENDED)
        yield UNREADABLE, pa.table({"reason": reasons, "offset": offsets, "appended": times})
