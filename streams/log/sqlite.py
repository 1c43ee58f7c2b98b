"""The embedded log: a table for each topic in a SQLite file that local processes share."""

import os
import sqlite3
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

import orjson

from ..fold import Checkpoint, Processor
from ..settings import Settings
from ..topics import INBOX, KILLS, RESUMES, Message, Topic
from . import sqlite_tables as tables
from .base import Batch, Partition, Positions, Reader
from .sqlite_file import SqliteFile, patiently
from .sqlite_reader import SqliteReader, Watcher

FOLD_RECORDS = 1000
"""Every other writer waits while a batch is folded."""

_FLUSHED = frozenset({INBOX, KILLS, RESUMES})
"""Any write outlives its process. These outlive a power cut too, lest an action run twice."""


class SqliteLog:
    def __init__(self, settings: Settings, name: str = "log") -> None:
        self._file = SqliteFile(settings.log_file(name))
        self._watcher = Watcher(self._ends)
        self._name = uuid.uuid4().hex
        self._tables: set[str] = set()
        self._written: dict[str, int] = {}
        with self._file.connection() as db:
            self._identity: str = db.execute("SELECT identity FROM log").fetchone()[0]

    @property
    def identity(self) -> str:
        return self._identity

    @property
    def path(self) -> Path:
        return self._file.path

    def append(self, messages: Sequence[Message]) -> None:
        """All or nothing."""
        by_topic: defaultdict[Topic, list[Message]] = defaultdict(list)
        for message in messages:
            by_topic[message.topic].append(message)
        with self._transaction(sync=not _FLUSHED.isdisjoint(by_topic)) as db:
            for topic, own in by_topic.items():
                self._written[topic.name] = tables.insert(db, topic, own)

    def reader(self, topics: Collection[Topic], start: Positions | None = None) -> Reader:
        return SqliteReader(self.read, self._watcher, topics, start or {})

    def read(self, topic: Topic, offset: int, most: int = tables.BATCH_RECORDS) -> Batch | None:
        """The next records from `offset` on, if there are any."""
        with self._file.connection() as db:
            return tables.read(db, topic, offset, most) if self._exists(topic) else None

    def find(self, topic: Topic, keys: Collection[bytes]) -> list[Batch]:
        with self._file.connection() as db:
            return tables.find(db, topic, keys) if self._exists(topic) else []

    def starts(self, topics: Collection[Topic]) -> Positions:
        return _positions(topics, self._pairs("name, start", "topics"))

    def ends(self, topics: Collection[Topic]) -> Positions:
        return _positions(topics, self._ends())

    def trim(self, before: Positions) -> None:
        with self._transaction() as db:
            for (topic, _), offset in before.items():
                if self._exists(topic):
                    tables.trim(db, topic, offset)

    def scrub(self) -> None:
        """Afterwards, nothing that was deleted is in any of the log's files."""
        self._file.scrub()

    def progress(self, processor: str, topic: Topic) -> Positions:
        return {Partition(topic, 0): self.folded().get(processor, 0)}

    def folded(self) -> dict[str, int]:
        """Every processor's progress, by its name."""
        return self._pairs("processor, offset", "progress")

    def fold(self, processor: Processor) -> int:
        """Folds one batch, and returns its size. Messages, state and progress commit together."""
        name, topic = processor.name, processor.topic
        with self._transaction() as db:

            def load(key: str) -> Checkpoint | None:
                query = "SELECT offset, state FROM checkpoints WHERE processor = ? AND key = ?"
                row = db.execute(query, [name, key]).fetchone()
                return Checkpoint(*row) if row else None

            batch = self.read(topic, self.folded().get(name, 0), FOLD_RECORDS)
            if not batch:
                return 0
            folded = processor.fold(batch, load)
            self.append(folded.messages)
            states = [(name, key, *state) for key, state in folded.checkpoints.items()]
            tables.write(db, "REPLACE INTO checkpoints", states)
            tables.write(db, "REPLACE INTO progress", [(name, batch.offsets[-1] + 1)])
            return len(batch.offsets)

    def wait(self, positions: Positions, wake: threading.Event, timeout: float) -> None:
        """Until there is a record at one of the positions, or `wake` is set."""
        self._watcher.wait(positions, wake, timeout)

    def lease(self, name: str, seconds: float) -> bool:
        """Takes or renews a lease for this object, unless another holds it."""
        with self._transaction() as db:
            if self.leased(name):
                return False
            now = time.time()
            tables.write(db, "REPLACE INTO leases", [(name, self._holder, now - 1, now + seconds)])
            return True

    def leased(self, name: str) -> bool:
        """Whether another holds the lease. One from the future, of a wrong clock, is void."""
        query = "SELECT 1 FROM leases WHERE name = ? AND holder != ? AND ? BETWEEN since AND until"
        with self._file.connection() as db:
            return bool(db.execute(query, [name, self._holder, time.time()]).fetchone())

    def release(self, name: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM leases WHERE name = ? AND holder = ?", [name, self._holder])

    def close(self) -> None:
        self._file.close()
        self._watcher.wake_all()

    @property
    def _holder(self) -> str:
        return f"{self._name}:{os.getpid()}"

    @contextmanager
    def _transaction(self, *, sync: bool = False) -> Generator[sqlite3.Connection]:
        """Holds the write lock of all processes. An inner transaction joins the outer one."""
        with self._file.connection() as db:
            if db.in_transaction:
                yield db
                return
            self._written = {}
            if sync:
                db.execute("PRAGMA synchronous = FULL")
            try:
                patiently(db, "BEGIN IMMEDIATE")
                with db:
                    yield db
            except BaseException:
                self._tables = set()
                raise
            finally:
                if sync:
                    db.execute("PRAGMA synchronous = NORMAL")
            self._watcher.announce(self._written)

    def _exists(self, topic: Topic) -> bool:
        if topic.name not in self._tables:
            self._tables = set(self._ends())
        return topic.name in self._tables

    def _ends(self) -> dict[str, int]:
        return self._pairs("name, end", "topics")

    def _pairs(self, columns: str, table: str) -> dict[str, int]:
        with self._file.connection() as db:
            query = f"SELECT json_group_object({columns}) FROM {table}"
            return orjson.loads(db.execute(query).fetchone()[0])


def _positions(topics: Collection[Topic], offsets: dict[str, int]) -> Positions:
    return {Partition(topic, 0): offsets.get(topic.name, 0) for topic in topics}
