"""Records as Arrow tables, with the event models as the one definition of their shape."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .events.base import Event
from .fold import Logged, Rejected, decode
from .log.base import Batch
from .plain_json import TIME, Parsed, PlainParser, plain_parser
from .topics import Topic

BULK_RECORDS = 50
"""From this many on, reading in bulk repays its fixed cost."""

_PLAIN = {
    "string": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
}
_FORMATS = {"date-time": TIME, "date": pa.date32()}


class Columns(NamedTuple):
    tables: dict[type[Event], pa.Table]
    """Each in the shape of `schema`, in the order of the log."""
    rejected: list[Rejected]


@cache
def schema(model: type[Event]) -> pa.Schema:
    """The model's fields, nested ones as JSON text, then `offset` and `appended`."""
    fields = [(name, kind or pa.string()) for name, kind in _arrow_types(model).items()]
    return pa.schema([*fields, ("offset", pa.int64()), ("appended", pa.timestamp("ms", "UTC"))])


def decode_columns(batch: Batch) -> Columns:
    """The topic's first kind of event is read in bulk where that is safe, and all else singly."""
    kinds = batch.partition.topic.events
    parser = _parser(batch.partition.topic) if len(batch.values) >= BULK_RECORDS else None
    parsed = parser.parse(batch.values) if parser else None
    if not parsed or not len(parsed.rows):
        return _decode_singly(batch)

    rest = np.ones(len(batch.values), bool)
    rest[parsed.rows] = False
    tables, rejected = _decode_singly(batch.take(np.flatnonzero(rest).tolist()))
    bulk = _table(kinds[0], parsed, batch)
    if kinds[0] in tables:
        both: Any = pa.concat_tables([bulk, tables[kinds[0]]])
        bulk = both.sort_by("offset")
    return Columns(tables | {kinds[0]: bulk}, rejected)


def warm_up(topic: Topic) -> None:
    """Pays now for all that the topic's first batch would have to wait for."""
    for model in topic.events:
        schema(model)
    if parser := _parser(topic):
        parser.warm_up()


def _parser(topic: Topic) -> PlainParser | None:
    return plain_parser(topic.events[0], tagged=len(topic.events) > 1) if topic.events else None


def _table(model: type[Event], parsed: Parsed, batch: Batch) -> pa.Table:
    columns: dict[str, Any] = parsed.columns | {
        "offset": np.array(batch.offsets, np.int64)[parsed.rows],
        "appended": np.array(batch.appended, np.int64)[parsed.rows],
    }
    absent = pa.nulls(len(parsed.rows))
    arrays = [columns.get(name, absent) for name in schema(model).names]
    return pa.Table.from_arrays(arrays, schema=schema(model))


def _decode_singly(batch: Batch) -> Columns:
    rows: dict[type[Event], list[dict[str, Any]]] = defaultdict(list)
    rejected: list[Rejected] = []
    for record in decode(batch):
        if isinstance(record, Rejected):
            rejected.append(record)
        else:
            rows[type(record.event)].append(_row(record))
    tables = {model: pa.Table.from_pylist(own, schema(model)) for model, own in rows.items()}
    return Columns(tables, rejected)


def events(table: pa.Table, model: type[Event]) -> Iterator[Logged]:
    """The way back from a table in the shape of `schema`."""
    nested = _nested(model)
    appended = table["appended"].cast(pa.timestamp("ms", "UTC")).cast(pa.int64()).to_pylist()
    rows = table.select(list(model.model_fields)).to_pylist()
    for offset, time, row in zip(table["offset"].to_pylist(), appended, rows, strict=True):
        fields = {
            name: json.loads(value) if name in nested else value
            for name, value in row.items()
            if value is not None
        }
        yield Logged(offset or 0, time or 0, model.model_validate(fields))


def _row(record: Logged) -> dict[str, Any]:
    row = vars(record.event) | {"offset": record.offset, "appended": record.appended}
    if nested := _nested(type(record.event)):
        dumped = record.event.model_dump(mode="json", include=nested, exclude_unset=True)
        for name in nested:
            row[name] = None if dumped.get(name) is None else json.dumps(dumped[name])
    return row


@cache
def _nested(model: type[Event]) -> set[str]:
    return {name for name, kind in _arrow_types(model).items() if kind is None}


@cache
def _arrow_types(model: type[Event]) -> dict[str, pa.DataType | None]:
    types: dict[str, pa.DataType | None] = {}
    for name, field in model.model_json_schema()["properties"].items():
        choices = [choice for choice in field.get("anyOf", [field]) if choice.get("type") != "null"]
        only: dict[str, Any] = choices[0] if len(choices) == 1 else {}
        # Text of any other format is an object in Python, and so is kept as JSON.
        form = only.get("format")
        types[name] = _FORMATS.get(form) if form else _PLAIN.get(only.get("type", ""))
    return types
