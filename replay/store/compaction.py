"""Replacing segments: many small ones by one, and old ones by none."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import Timeout

from ...streams.settings import Settings
from . import repeats, segments
from .folder import Folder, StoreError
from .manifest import Segment

FULL_ROWS = 500_000
AT_ONCE = 8

_WAIT_SECONDS = 60


def compact(folder: Folder, at_once: int = AT_ONCE) -> None:
    """Merges segments wherever `at_once` of them fit in one, unless another process is at it."""
    with suppress(Timeout), folder.lease("compact").acquire(blocking=False):
        for table in folder.manifest().segments:
            while run := _mergeable(folder.manifest().of(table), at_once):
                _rewrite(folder, table, run, segments.read(folder, run))


def expire(settings: Settings, before: datetime) -> int:
    """Removes the rows that were appended before that time, and returns their number.

    Queries that are running keep their files until they end.
    """
    try:
        return sum(_expire(folder, before) for folder in Folder.all(settings))
    except Timeout as error:
        raise StoreError(f"another process keeps {error.lock_file}; try again") from None


def _expire(folder: Folder, before: datetime) -> int:
    removed = 0
    with folder.lease("compact").acquire(_WAIT_SECONDS):
        for table, own in folder.manifest().segments.items():
            if old := [segment for segment in own if segment.newest < before]:
                _replace(folder, table, old, None)
                removed += sum(segment.rows for segment in old)
            for segment in own:
                if segment.oldest < before <= segment.newest:
                    kept = (
                        rows.filter(pc.field("appended") >= before)
                        for rows in segments.read(folder, [segment])
                    )
                    removed += segment.rows - _rewrite(folder, table, [segment], kept).rows
        with folder.lease("write").acquire(_WAIT_SECONDS):
            manifest = folder.manifest()
            gaps = [gap for gap in manifest.gaps if gap.noticed >= before]
            folder.publish(manifest.with_gaps(gaps))
    return removed


def _mergeable(own: Sequence[Segment], at_once: int) -> Sequence[Segment]:
    """Neighbours, so that order is kept. The first at least doubles, so rows are seldom copied."""
    for start, first in enumerate(own):
        end, rows = start, 0
        while end < len(own) and rows + own[end].rows <= FULL_ROWS:
            rows += own[end].rows
            end += 1
        if end - start >= at_once and rows >= 2 * first.rows:
            return own[start:end]
    return ()


def _rewrite(
    folder: Folder, table: str, old: Sequence[Segment], batches: Iterable[pa.RecordBatch]
) -> Segment:
    """The slow part happens outside the write lease, in a folder that is never swept."""
    drafts = Folder(folder.path / "drafts")
    shutil.rmtree(drafts.path, ignore_errors=True)
    prints = np.concatenate([repeats.load(folder.prints_file(segment)) for segment in old])
    prints.sort()
    schema = pq.read_schema(folder.rows_file(old[0]))
    new = segments.write(drafts, table, schema, _in_groups(batches), prints)
    _replace(folder, table, old, (drafts, new))
    return new


def _replace(
    folder: Folder, table: str, old: Sequence[Segment], draft: tuple[Folder, Segment] | None
) -> None:
    with folder.lease("write").acquire(_WAIT_SECONDS, poll_interval=0.01):
        manifest = folder.manifest()
        own = manifest.of(table)
        if not set(old) <= set(own):
            return
        kept = [segment for segment in own if segment not in old]
        if draft:
            drafts, new = draft
            drafts.rows_file(new).replace(folder.rows_file(new))
            drafts.prints_file(new).replace(folder.prints_file(new))
            kept.insert(own.index(old[0]), new)
        folder.publish(manifest.holding(table, kept))


def _in_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Gathers small batches, since each table that is written makes a row group."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        if held and sum(map(len, held)) + len(batch) > segments.GROUP_ROWS:
            yield pa.Table.from_batches(held)
            held = []
        held.append(batch)
    yield pa.Table.from_batches(held)
