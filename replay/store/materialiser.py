"""Copies the log into the store. Any process may do it, one at a time, under the write lease."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain

import pyarrow as pa
from filelock import Timeout

from ...streams.errors import LogUnavailable
from ...streams.log import Batch, Log, Partition, Positions, open_log
from ...streams.log.scan import scan
from ...streams.outage import Outage
from ...streams.settings import Settings
from . import segments, tables
from .compaction import compact
from .folder import Folder, StoreError
from .manifest import Gap, Manifest

Progress = Callable[[int, int], None]
"""Told how many records are done, and of how many."""

PAUSE_SECONDS = 1.0
PATIENCE_SECONDS = 30.0
STEP_RECORDS = 250_000
STEP_BYTES = 64 << 20
_DECODED_AT_ONCE = 20_000


def run(settings: Settings, stop: threading.Event) -> None:
    """Keeps the store fresh and compact. Outlasts a broker that is down and a disk that is full."""
    outage = Outage("Events wait in the log until they can be stored")
    with closing(open_log(settings)) as log:
        while not stop.is_set():
            try:
                folder = Folder.of(settings, log.identity)
                catch_up(log, folder, stop=stop)
                compact(folder)
                # Or the process would stay at the size of its largest compaction.
                pa.default_memory_pool().release_unused()
                outage.over()
            except (LogUnavailable, StoreError, OSError) as error:
                outage.failed(error)
            stop.wait(PAUSE_SECONDS)


def catch_up(
    log: Log, folder: Folder, progress: Progress | None = None, stop: threading.Event | None = None
) -> None:
    """Returns once the store has every record that the log had when it was called."""
    manifest = folder.manifest()
    ends = log.ends(tables.STORED)
    if any(offset > ends.get(partition, 0) for partition, offset in manifest.positions.items()):
        raise folder.unusable("is ahead of the log, which has lost records or is an older copy")
    total = manifest.lag(ends)
    advanced = time.monotonic()
    while _behind(manifest, ends) and not (stop and stop.is_set()):
        try:
            with folder.lease("write").acquire(timeout=0.05, poll_interval=0.01):
                _step(log, folder, ends)
        except Timeout:
            if time.monotonic() - advanced > PATIENCE_SECONDS:
                raise StoreError(
                    f"a process holds {folder.path / 'write.lock'} but stores nothing; "
                    "if a sickbay command is suspended, resume or end it"
                ) from None
        previous, manifest = manifest, folder.manifest()
        if manifest.generation != previous.generation:
            advanced = time.monotonic()
        if progress:
            progress(total - manifest.lag(ends), total)


def _behind(manifest: Manifest, ends: Positions) -> bool:
    return manifest.lag(ends) > 0 or not manifest.generation


def _step(log: Log, folder: Folder, ends: Positions) -> None:
    manifest = folder.manifest()
    if not _behind(manifest, ends):
        return
    draft, added = _Draft(folder, manifest), list[Future[None]]()
    # Decoding mostly lets go of the interpreter, so it runs beside the reading.
    with ThreadPoolExecutor(1) as aside:
        batches, positions = _read(
            log, manifest, ends, lambda batch: added.append(aside.submit(draft.add, batch))
        )
    for outcome in added:
        outcome.result()
    gaps = [*manifest.gaps, *_gaps(log, manifest, batches, positions)]
    folder.publish(draft.finish().with_gaps(gaps).at(positions))


class _Draft:
    """One step's records, on their way to segments."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self._folder, self._manifest = folder, manifest
        self._batches: dict[Partition, list[Batch]] = defaultdict(list)
        self._rows: dict[str, list[tuple[Partition, pa.Table]]] = defaultdict(list)

    def add(self, batch: Batch) -> None:
        self._batches[batch.partition].append(batch)
        if sum(len(held.values) for held in self._batches[batch.partition]) >= _DECODED_AT_ONCE:
            self._decode(batch.partition)

    def finish(self) -> Manifest:
        """Returns the manifest to publish."""
        for partition in list(self._batches):
            self._decode(partition)
        for table in list(self._rows):
            self._write(table)
        return self._manifest

    def _decode(self, partition: Partition) -> None:
        for table, rows in tables.split(_joined(self._batches.pop(partition))):
            self._rows[table].append((partition, rows))
            # One record of an import holds thousands of rows.
            if sum(len(held) for _, held in self._rows[table]) >= STEP_RECORDS:
                self._write(table)

    def _write(self, table: str) -> None:
        self._manifest = segments.append(self._folder, self._manifest, table, self._rows.pop(table))


def _read(
    log: Log, manifest: Manifest, ends: Positions, on_batch: Callable[[Batch], None]
) -> tuple[dict[Partition, list[Batch]], Positions]:
    """The next records up to about `ends`, as many as one step may hold, and where they end."""
    stored = manifest.positions
    wanted = {each: end for each, end in ends.items() if end > stored.get(each, 0)}
    starts: Positions = log.starts({each.topic for each in wanted}) if wanted else {}
    positions = {each: max(start, stored.get(each, 0)) for each, start in starts.items()}
    batches: dict[Partition, list[Batch]] = defaultdict(list)
    records = size = 0
    for batch in scan(log, wanted, dict(positions)):
        on_batch(batch)
        batches[batch.partition].append(batch)
        positions[batch.partition] = batch.offsets[-1] + 1
        records += len(batch.values)
        size += sum(map(len, filter(None, batch.values)))
        if records >= STEP_RECORDS or size >= STEP_BYTES:
            return batches, positions
    return batches, positions | {each: max(end, positions[each]) for each, end in wanted.items()}


def _gaps(
    log: Log, manifest: Manifest, batches: dict[Partition, list[Batch]], positions: Positions
) -> list[Gap]:
    """Offsets that were passed over and that the log no longer has.

    Kafka also passes over the markers of transactions, which are no loss.
    """
    stored = manifest.positions
    skips: list[tuple[Partition, int, int]] = []
    for partition, position in positions.items():
        own = batches.get(partition, [])
        expected = [stored.get(partition, 0), *(batch.offsets[-1] + 1 for batch in own)]
        found = [*(batch.offsets[0] for batch in own), position]
        skips += [
            (partition, *ends) for ends in zip(expected, found, strict=True) if ends[0] < ends[1]
        ]
    starts: Positions = log.starts({each.topic for each, _, _ in skips}) if skips else {}
    return [
        Gap(
            topic=partition.topic.name,
            partition=partition.number,
            first_offset=first,
            last_offset=after - 1,
            noticed=datetime.now(UTC),
        )
        for partition, first, after in skips
        if first < starts[partition]
    ]


def _joined(batches: list[Batch]) -> Batch:
    """Decoding costs far less for one large batch than for many small ones."""
    return Batch(
        batches[0].partition,
        batches[0].partition_count,
        list(chain.from_iterable(batch.offsets for batch in batches)),
        list(chain.from_iterable(batch.appended for batch in batches)),
        list(chain.from_iterable(batch.keys for batch in batches)),
        list(chain.from_iterable(batch.values for batch in batches)),
    )
