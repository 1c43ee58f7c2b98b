"""Finds whose work an evaluation is about.

The agent is often named only on an ancestor span, which ends later and so comes in a later request,
while a slow judge's verdict comes long after its span. Both wait in a file, and outlast a restart.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ...streams.errors import LogUnavailable
from .exports import Evaluation, Export, Origin

KEPT_SPANS = 1_000_000
PATIENCE_SECONDS = 15 * 60
_MOST_ANCESTORS = 200

_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS links (key TEXT UNIQUE, parent TEXT, origin TEXT);
CREATE TABLE IF NOT EXISTS waiting (
    id TEXT, awaits TEXT, deadline REAL, evaluation TEXT, UNIQUE (id, awaits)
);
CREATE INDEX IF NOT EXISTS by_link ON waiting (awaits);
CREATE INDEX IF NOT EXISTS by_deadline ON waiting (deadline);
"""
_WOKEN = """
SELECT evaluation, deadline FROM waiting
WHERE awaits IN (SELECT value FROM json_each(?)) OR deadline < ? ORDER BY rowid
"""


class Traced(NamedTuple):
    evaluation: Evaluation
    origin: Origin
    """Without an agent if none was found in time."""


class Lineage:
    """Safe across threads and processes."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(folder / "otlp-v1.sqlite", 30, check_same_thread=False)
        self._db.executescript(_TABLES)

    @contextmanager
    def tracing(self, export: Export) -> Generator[list[Traced]]:
        """Yields the evaluations whose wait is over. If the block fails, nothing has changed."""
        try:
            with self._lock, self._db:
                yield self._trace(export)
        except sqlite3.OperationalError as error:
            raise LogUnavailable(f"spans cannot be stored: {error}") from None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _trace(self, export: Export) -> list[Traced]:
        db, now = self._db, time.time()
        links = [(key, parent, json.dumps(origin)) for key, parent, origin in export.links]
        db.executemany("INSERT OR REPLACE INTO links VALUES (?, ?, ?)", links)
        db.execute(
            f"DELETE FROM links WHERE rowid <= (SELECT max(rowid) FROM links) - {KEPT_SPANS}"
        )
        woken = dict(db.execute(_WOKEN, [json.dumps([link.key for link in export.links]), now]))
        due = [(_parsed(text), deadline) for text, deadline in woken.items()]
        due += [(evaluation, now + PATIENCE_SECONDS) for evaluation in export.evaluations]

        traced: list[Traced] = []
        for evaluation, deadline in due:
            db.execute("DELETE FROM waiting WHERE id = ?", [evaluation.id])
            origin, missing = self._find(evaluation)
            if missing and deadline >= now:
                rows = [(evaluation.id, key, deadline, json.dumps(evaluation)) for key in missing]
                db.executemany("INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?)", rows)
            else:
                traced.append(Traced(evaluation, origin))
        return sorted(traced, key=lambda each: each.evaluation.nanoseconds)

    def _find(self, evaluation: Evaluation) -> tuple[Origin, list[str]]:
        """Its origin as far as it is known, and the links that could still tell more."""
        own = evaluation.origin
        if own.agent:
            return own, []
        missing: list[str] = []
        evaluated: Origin | None = None
        for lead in evaluation.leads:
            line, awaited = self._ancestry(lead)
            if line and line[-1].agent:
                session = next(filter(None, (each.session for each in (own, *line))), None)
                return line[-1]._replace(session=session), []
            missing += [awaited] if awaited else []
            evaluated = line[0] if line else None
        if evaluated and not missing:
            # A whole trace with no agent in it: the service is the agent.
            return evaluated._replace(agent=evaluated.group), []
        return own, missing

    def _ancestry(self, key: str | None) -> tuple[list[Origin], str | None]:
        """Up to the nearest agent or the root; or, with its key, to a link that has not come."""
        line: list[Origin] = []
        while key and len(line) < _MOST_ANCESTORS and not (line and line[-1].agent):
            row = self._db.execute(
                "SELECT parent, origin FROM links WHERE key = ?", [key]
            ).fetchone()
            if not row:
                return line, key
            key = row[0]
            line.append(Origin(*json.loads(row[1])))
        return line, None


def _parsed(text: str) -> Evaluation:
    id, origin, *rest = json.loads(text)
    return Evaluation(id, Origin(*origin), *rest)
