"""One SQLite file, shared safely by threads, processes and forks."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ..errors import LogUnavailable
from ..folders import make_private
from ..forks import ForkAware, unforked

VERSION = 1
BUSY_SECONDS = 10.0

_STEP_SECONDS = 0.008

_SCHEMA = (
    "CREATE TABLE log (identity TEXT NOT NULL)",
    """CREATE TABLE topics (
        name TEXT PRIMARY KEY, start INTEGER NOT NULL, end INTEGER NOT NULL, clock INTEGER NOT NULL
    ) WITHOUT ROWID""",
    "CREATE TABLE progress (processor TEXT PRIMARY KEY, offset INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TABLE checkpoints (
        processor TEXT, key TEXT, offset INTEGER NOT NULL, state BLOB NOT NULL,
        PRIMARY KEY (processor, key)
    )""",
    """CREATE TABLE leases (
        name TEXT PRIMARY KEY, holder TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL
    ) WITHOUT ROWID""",
    f"PRAGMA user_version = {VERSION}",
)


class SqliteFile(ForkAware):
    """Opens on use. Every failure is raised as `LogUnavailable`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        super().__init__()

    @contextmanager
    def connection(self) -> Generator[sqlite3.Connection]:
        with unforked(), self._lock:
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                raise LogUnavailable(
                    f"cannot use {self.path}: {error}; check its disk, or set another data_dir"
                ) from None

    def scrub(self) -> None:
        """Empties the write-ahead file, the last place in which deleted bytes linger."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            with self.connection() as connection:
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
            if time.monotonic() > deadline:
                raise LogUnavailable(f"another program keeps {self.path} busy; close it and retry")
            time.sleep(0.005)

    def close(self) -> None:
        self._closed = True
        self._disconnect()

    def _disconnect(self) -> None:
        with unforked(), self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def before_fork(self) -> None:
        # A child would believe that it holds its parent's file locks, and lose its writes.
        self._disconnect()

    def _open(self) -> sqlite3.Connection:
        if self._closed:
            raise LogUnavailable("the log has been closed")
        make_private(self.path.parent)
        connection = sqlite3.connect(
            self.path, timeout=_STEP_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            patiently(connection, "PRAGMA journal_mode = WAL")
            patiently(connection, "PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
            version = _version(connection) or _create(connection)
            if version != VERSION:
                raise LogUnavailable(f"{self.path} has the newer format {version}; upgrade sickbay")
        except BaseException:
            connection.close()
            raise
        return connection


def patiently(connection: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    """Waits for another process's lock in short steps.

    SQLite's own waiting backs off to 100 ms, and so misses the pauses of a busy writer.
    """
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def _version(connection: sqlite3.Connection) -> int:
    return patiently(connection, "PRAGMA user_version").fetchone()[0]


def _create(connection: sqlite3.Connection) -> int:
    patiently(connection, "BEGIN IMMEDIATE")
    with connection:
        if not _version(connection):
            for statement in _SCHEMA:
                connection.execute(statement)
            connection.execute("INSERT INTO log VALUES (?)", [uuid.uuid4().hex])
    return _version(connection)
