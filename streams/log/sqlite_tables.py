"""The statements on a topic's table.

Python's sqlite3 gives up the interpreter lock for every row, and beside a busy thread each such
pause lasts 5 ms. So rows are written and read many to a statement.
"""

import time
from collections.abc import Collection, Iterator, Sequence, Sized
from sqlite3 import Connection
from typing import TypeVar

import orjson

from ..topics import Message, Topic
from .base import Batch, Partition

BATCH_RECORDS = 5000
BATCH_BYTES = 16 << 20
UNCOMPACTED = 10_000
"""The newest records of a compacted topic, which stay so that a live reader sees every one."""

_PER_STATEMENT = 1000

T = TypeVar("T")


def insert(db: Connection, topic: Topic, messages: Sequence[Message]) -> int:
    """Returns the topic's new end."""
    table = _table(topic)
    row = db.execute("SELECT end, clock FROM topics WHERE name = ?", [topic.name]).fetchone()
    first, clock = row or _create(db, topic)
    # The log's clock never runs backwards, whatever the machine's does.
    clock = max(clock, time.time_ns() // 1_000_000)
    rows = [(first + n, clock, key, value) for n, (_, key, value) in enumerate(messages)]
    end = first + len(rows)
    write(db, f"INSERT INTO {table}", rows)
    db.execute("UPDATE topics SET end = ?, clock = ? WHERE name = ?", [end, clock, topic.name])
    if topic.compacted:
        db.execute(
            f"""DELETE FROM {table} WHERE offset IN (
                SELECT old.offset FROM {table} new CROSS JOIN {table} old ON old.key = new.key
                AND old.offset < new.offset - iif(new.value IS NULL, 0, {UNCOMPACTED})
                WHERE new.offset >= ?)""",
            [first],
        )
    return end


def read(db: Connection, topic: Topic, offset: int, most: int) -> Batch | None:
    following = f"FROM {_table(topic)} WHERE offset >= ?1 ORDER BY offset"
    largest = f"SELECT max(n) FROM (SELECT length(value) n {following} LIMIT {most})"
    limit = f"min({most}, 1 + {BATCH_BYTES} / (1 + coalesce(({largest}), 0)))"
    offsets, appended, keys, values = db.execute(
        f"""SELECT json_group_array(offset), json_group_array(appended), json_group_array(hex(key)),
            json_group_array(iif(value IS NULL, NULL, hex(value)))
            FROM (SELECT * {following} LIMIT {limit})""",
        [offset],
    ).fetchone()
    if offsets == "[]":
        return None
    return Batch(
        Partition(topic, 0),
        1,
        orjson.loads(offsets),
        orjson.loads(appended),
        [bytes.fromhex(key) for key in orjson.loads(keys)],
        [None if value is None else bytes.fromhex(value) for value in orjson.loads(values)],
    )


def find(db: Connection, topic: Topic, keys: Collection[bytes]) -> list[Batch]:
    rows: list[tuple[int, int, bytes, bytes | None]] = []
    for some in _slices(list(set(keys))):
        columns = "offset, appended, key, CAST(value AS BLOB)"
        query = f"SELECT {columns} FROM {_table(topic)} WHERE key IN ({_marks(some)})"
        rows += db.execute(query, some)
    return [Batch(Partition(topic, 0), 1, *zip(*sorted(rows), strict=True))] if rows else []


def trim(db: Connection, topic: Topic, before: int) -> None:
    db.execute(f"DELETE FROM {_table(topic)} WHERE offset < ?", [before])
    db.execute(
        "UPDATE topics SET start = max(start, min(end, ?)) WHERE name = ?", [before, topic.name]
    )


def write(db: Connection, verb: str, rows: Sequence[tuple[object, ...]]) -> None:
    for some in _slices(rows):
        marks = _marks(some, f"({_marks(some[0])})")
        db.execute(f"{verb} VALUES {marks}", [field for row in some for field in row])


def _create(db: Connection, topic: Topic) -> tuple[int, int]:
    columns = "offset INTEGER PRIMARY KEY, appended INTEGER NOT NULL, key BLOB NOT NULL, value BLOB"
    db.execute(f"CREATE TABLE {_table(topic)} ({columns})")
    db.execute(f'CREATE INDEX "keys:{topic.name}" ON {_table(topic)} (key)')
    db.execute("INSERT INTO topics VALUES (?, 0, 0, 0)", [topic.name])
    return 0, 0


def _table(topic: Topic) -> str:
    return f'"topic:{topic.name}"'


def _marks(items: Sized, mark: str = "?") -> str:
    return ",".join([mark] * len(items))


def _slices(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _PER_STATEMENT] for at in range(0, len(items), _PER_STATEMENT))
