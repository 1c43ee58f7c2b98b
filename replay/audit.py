"""Verifies the audit trail wherever it is kept: in the log, and in the store's copy of it."""

from collections.abc import Mapping
from contextlib import closing

import duckdb
import pyarrow as pa

from ..streams.audit.chain import AUDITED
from ..streams.audit.removals import Removals
from ..streams.audit.verify import MAX_FINDINGS, Anchor, Report, check_chains
from ..streams.audit.verify_payloads import check_payloads
from ..streams.log import Log, Positions, open_log
from ..streams.log.scan import scan
from ..streams.settings import Settings
from ..streams.signing import Keyring
from ..streams.topics import Topic
from .store import Snapshot, StoreError, connect, tables, views
from .store.folder import Folder

_ROW = """kind TEXT, topic TEXT, "partition" INT, "offset" BIGINT,
    appended TIMESTAMPTZ, run TEXT, digest BLOB"""
_TABLES = f"""
CREATE TEMP TABLE logged ({_ROW});
CREATE TEMP TABLE stored ({_ROW}, identity TEXT, repeat BOOL, file BIGINT, line BIGINT);
CREATE TEMP TABLE bounds (topic TEXT, "partition" INT, first BIGINT, stored BIGINT);
"""
_DIFFERENCES = """
WITH placed AS (
    SELECT *, "offset" <= lag("offset") OVER (
        PARTITION BY kind, topic, "partition" ORDER BY file, line) AS misplaced,
        repeat AND row_number() OVER (
            PARTITION BY kind, "partition", identity ORDER BY "offset") = 1 AS hidden
    FROM stored
)
SELECT *, count(*) OVER () FROM (
    SELECT topic, "partition", "offset", kind, coalesce(logged.run, placed.run), CASE
        WHEN "offset" < bounds.first THEN NULL
        WHEN logged.digest IS NULL THEN 'not in the log'
        WHEN placed.digest IS NULL THEN
            CASE WHEN "offset" < bounds.stored AND NOT coalesce(logged.appended < $expired, false)
            THEN 'removed' END
        WHEN placed.digest != logged.digest THEN 'changed, or moved here from another place'
        WHEN misplaced THEN 'out of order, or there twice'
        -- The event that it repeats may have expired.
        WHEN hidden AND NOT coalesce(placed.appended - INTERVAL 1 HOUR < $expired, false)
            THEN 'marked as a repeat, which hides it'
    END AS problem
    FROM logged FULL JOIN placed USING (kind, topic, "partition", "offset")
    LEFT JOIN bounds USING (topic, "partition")
) WHERE problem IS NOT NULL ORDER BY ALL LIMIT $most
"""


def verify(settings: Settings, anchors: Mapping[str, Anchor] | None = None) -> Report:
    """`anchors` are those of an earlier report. Every chain must still pass through its own."""
    report = Report()
    with closing(open_log(settings)) as log:
        removals = Removals(log, Keyring(settings))
        check_chains(log, settings, removals, anchors or {}, report)
        check_payloads(log, removals, report)
        folder = Folder.of(settings, log.identity)
        try:
            if folder.manifest().generation:
                stored = log.ends(AUDITED)
                with connect(settings) as snapshot:
                    _check_store(snapshot, log, stored, removals, report)
        except (StoreError, duckdb.Error, pa.ArrowException, FileNotFoundError) as error:
            report.add(str(folder.path), str(error).partition("\n")[0])
    return report


def _check_store(
    snapshot: Snapshot, log: Log, stored: Positions, removals: Removals, report: Report
) -> None:
    """Makes the rows again from the log, and compares the two by a digest of each row."""
    db = snapshot.db
    db.execute(_TABLES)
    starts = log.starts(AUDITED)
    bounds = [(at.topic.name, at.number, starts[at], end) for at, end in stored.items()]
    db.executemany("INSERT INTO bounds VALUES (?, ?, ?, ?)", bounds)

    for batch in scan(log, log.ends(AUDITED), starts):
        topic, number = batch.partition
        for table, rows in tables.split(batch):
            if table != tables.UNREADABLE:
                db.register("made", rows)
                source = '(SELECT *, ? AS topic, ? AS "partition" FROM made)'
                db.execute(
                    f"INSERT INTO logged SELECT {_summary(table)} FROM {source}",
                    [topic.name, number],
                )
    for table in (table for topic in AUDITED for table in _tables_of(topic)):
        files = ", ".join(map(views.pattern, snapshot.files[table]))
        db.execute(f"""
            INSERT INTO stored SELECT {_summary(table)},
                coalesce("group" || ' ' || id, client || ' ' || seq, "offset"::TEXT),
                repeat IS NOT false, file_index, file_row_number
            FROM read_parquet([{files}], hive_partitioning = false)""")

    report.rows = len(db.table("stored"))
    values = {"expired": removals.segments_before, "most": MAX_FINDINGS}
    found = db.execute(_DIFFERENCES, values).fetchall()
    for topic, number, offset, kind, run, problem, _ in found:
        report.add(
            f"the store's row for {topic}:{number} offset {offset} ({kind} of run {run})", problem
        )
    if found:
        report.problems += found[0][-1] - len(found)


def _tables_of(topic: Topic) -> list[str]:
    return [tables.name_of(model) for model in topic.events]


def _summary(table: str) -> str:
    fields = tables.FIELDS[table]
    row = ", ".join(f'"{name}"' for name in (*fields, "appended"))
    run = "run" if "run" in fields else "NULL"
    digest = f"unhex(sha256(json_array({row})))"
    return f"""'{table}', topic, "partition", "offset", appended, {run}, {digest}"""
