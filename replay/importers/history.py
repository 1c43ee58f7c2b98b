"""Adding a score file to the log as history, without the scores that are there already."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...streams.columns import schema
from ...streams.events.health import Review
from ...streams.log import open_log
from ...streams.settings import Settings, load_settings
from ...streams.topics import message
from ..store import Snapshot, blocks, connect
from . import ScoreOptions, read_scores

Progress = Callable[[int, int | None], None]

_IDENTITY = """
SELECT
    md5_number_lower(concat_ws(chr(31), "group", agent, signal, CASE
        WHEN id IS NOT NULL THEN 'id ' || id
        WHEN time IS NULL THEN concat('task ', task)
        ELSE concat('time ', epoch_us(time), chr(31), task, chr(31), session, chr(31), score)
    END)) AS hash,
    id IS NOT NULL AS named,
    id IS NULL AND time IS NULL AS undated,
    score
FROM reviews_to_import
"""
_KNOWN = """
SELECT given.row, given.score IS DISTINCT FROM stored.score AS differs
FROM scores_to_import AS given JOIN raw('imported_score') AS stored USING (fingerprint)
"""
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
"""Odd and large, so that a hash plus any multiple of it is as good as another hash."""


class Imported(NamedTuple):
    added: int
    known: int


def import_scores(
    path: Path | str,
    options: ScoreOptions | None = None,
    settings: Settings | None = None,
    progress: Progress = lambda done, total: None,
) -> Imported:
    """Checks the whole file before it writes anything. If it is cut short, run it again."""
    settings = settings or load_settings()
    with tempfile.TemporaryFile() as spool:
        packing = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(spool, schema(Review), options=packing) as writer:
            total = 0
            for batch in read_scores(path, options, settings):
                writer.write_batch(batch)
                total += len(batch)
                progress(total, None)

        def batches() -> Iterator[pa.RecordBatch]:
            spool.seek(0)
            return iter(pa.ipc.open_stream(spool))

        with connect(settings) as db:
            prints, new = _identify(db, batches())
        with closing(open_log(settings)) as log:
            done = 0
            for batch in batches():
                rows = slice(done, done + len(batch))
                origin = [pa.repeat(Path(path).name, len(batch)), pa.array(prints[rows])]
                scores = pa.Table.from_arrays([*batch.columns, *origin], schema=blocks.schema())
                if new[rows].any():
                    log.append(list(map(message, blocks.pack(scores.filter(new[rows])))))
                done += len(batch)
                progress(done, total)
    connect(settings, progress=progress).close()
    added = int(new.sum())
    return Imported(added, total - added)


def _identify(db: Snapshot, batches: Iterable[pa.RecordBatch]) -> tuple[np.ndarray, np.ndarray]:
    """Each score's fingerprint, and whether the log lacks it.

    Rows with no id and no time, such as tasks 1 to 100, are known only by their place. If a stored
    score in such a place differs, this file is another history, and its rows get other places.
    """
    db.db.register("reviews_to_import", pa.RecordBatchReader.from_batches(schema(Review), batches))
    rows = db.sql(_IDENTITY).to_arrow_table()
    hashes, named, undated = (rows[name].to_numpy() for name in ("hash", "named", "undated"))
    earlier = _earlier_copies(hashes)
    prints = hashes + np.where(named, np.uint64(0), earlier)
    while True:
        given = {"row": np.arange(len(rows)), "fingerprint": prints, "score": rows["score"]}
        db.db.register("scores_to_import", pa.table(given))
        known = db.sql(_KNOWN).fetchnumpy()
        if not (known["differs"] & undated[known["row"]]).any():
            break
        prints = np.where(undated, prints + _STRIDE, prints)
    new = ~(named & (earlier > 0))
    new[known["row"]] = False
    return prints, new


def _earlier_copies(hashes: np.ndarray) -> np.ndarray:
    """Equal rows of one file are separate scores, told apart by how many came before."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    earlier = np.empty(len(hashes), np.uint64)
    earlier[order] = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    return earlier
