"""Streams a history once past any number of variants, and leaves the results in a database."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle

import pyarrow as pa

from ...detectors import compiler
from ...streams.errors import BadInput
from ...streams.health.admission import ADMIT
from ...streams.health.catalog import catalog
from ...streams.health.scores import NO_SCORES, Scores, by_group
from ...streams.settings import Settings
from .changes import Changes, check_read
from .chunks import chunks, in_time_order, one_ahead
from .clock import Clock
from .database import Database, insert, insert_parts, scratch_database, script
from .history import History, Selection
from .incidents import Fault
from .intake import Intake, OutOfOrder, Piece
from .places import Places
from .sample import Sample
from .variant import Detail, Variant, real_moves

Progress = Callable[[int, int | None], None]
"""Is told how many scores have been read, and of how many if that is known."""

_CORES = os.cpu_count() or 1


@dataclass(frozen=True)
class Job:
    history: History
    settings: Settings
    variants: Sequence[Changes]
    selection: Selection
    faults: Sequence[Fault] = ()
    detail: Detail = Detail.TURNS
    sampled: bool = False
    progress: Progress | None = None


@dataclass(frozen=True)
class Results:
    """`sql/tables.sql` and `sql/grades.sql` describe the database."""

    db: Database
    clock: Clock
    detectors: Sequence[str]
    caveats: Sequence[str]


def run(job: Job) -> Results:
    try:
        return _Pass(job).over(job.history.batches())
    except OutOfOrder:
        return _Pass(job).over(in_time_order(job.history.batches()))


class _Pass:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._catalog = catalog(job.settings.detectors)
        self._local_settings = cache(job.settings.group_health)
        self._intakes: dict[str, Intake] = {}
        self._variants = [
            Variant(number, changes, self._catalog, job.detail)
            for number, changes in enumerate(job.variants)
        ]
        self._faults: dict[str | None, list[Fault]] = defaultdict(list)
        for fault in job.faults:
            self._faults[fault.group].append(fault)
        self._db = scratch_database()
        self._db.execute(script("tables"))
        self._sample = Sample(self._db, job.selection) if job.sampled else None

    def over(self, batches: Iterable[pa.RecordBatch]) -> Results:
        job, clock, done = self._job, None, 0
        units = {fault.unit for fault in job.faults} | {job.selection.unit}
        grouped = ((table, list(by_group(table))) for table in chunks(batches, job.selection.group))
        with closing(one_ahead(grouped)) as ahead, ThreadPoolExecutor(_CORES) as threads:
            for table, groups in ahead:
                if len(table) >= compiler.WORTH_COMPILING:
                    # The loops meet it a group at a time, and would interpret the first groups.
                    for loop in (ADMIT, *(each.loop for each in self._catalog.values())):
                        loop.insist()
                clock = clock or Clock.choose(table, units)
                self._read(groups, Places(table, clock, done, not job.history.is_log), threads)
                done += len(table)
                if job.progress:
                    job.progress(done, None if job.selection.group else job.history.size)
            if clock is None:
                group = f" of the group {job.selection.group!r}" if job.selection.group else ""
                raise BadInput(f"{job.history.name} has no scores{group}")
            left = [name for name in job.history.controls if job.selection.group in (None, name)]
            end = Places(NO_SCORES.table, clock, done, counts_tasks=False)
            self._read([(name, NO_SCORES) for name in left], end, threads)
        self._grade(clock)
        detectors = {name: self._catalog[name] for v in self._variants for name in v.detectors}
        caveats = [*job.history.caveats, *check_read(job.variants, detectors), *self._strays()]
        return Results(self._db, clock, sorted(detectors), caveats)

    def _read(
        self, groups: Sequence[tuple[str, Scores]], places: Places, threads: ThreadPoolExecutor
    ) -> None:
        pieces = list(self._admit(groups, places))
        if self._sample:
            self._sample.add(pieces, places)
        if self._job.history.is_log:
            insert_parts(self._db, "moves", [real_moves(pieces, places)])
        # Groups are independent, so cores that no variant needs take a share of the groups.
        lanes: list[list[Piece]] = [[] for _ in range(-(-_CORES // max(len(self._variants), 1)))]
        for piece in pieces:
            lanes[piece.intake.number % len(lanes)].append(piece)
        variants = [variant for variant in self._variants for _ in lanes]
        decide = partial(Variant.decide, places=places)
        insert_parts(self._db, "moves", threads.map(decide, variants, cycle(lanes)))

    def _admit(self, groups: Sequence[tuple[str, Scores]], places: Places) -> Iterator[Piece]:
        job = self._job
        for name, scores in groups:
            if name not in self._intakes:
                settings = self._local_settings(name if name in job.settings.groups else "")
                faults = self._faults[None] + self._faults[name]
                self._intakes[name] = Intake(
                    len(self._intakes), name, job.history, settings, self._catalog, faults
                )
            yield from self._intakes[name].admit(scores, places, job.selection, any(job.variants))

    def _strays(self) -> Iterator[str]:
        """A misspelt incident would otherwise just be missing from the figures."""
        if self._job.selection.group or self._job.selection.agent:
            return
        query = """SELECT concat_ws('/', "group", agent) FROM faults ANTI JOIN struck USING (id)"""
        if names := sorted(name for (name,) in self._db.sql(query).fetchall()):
            yield (
                f"Left out, as no score has their group and agent: {len(names):,} of the "
                f"incidents, such as that of {names[0]!r}. Check the spelling."
            )

    def _grade(self, clock: Clock) -> None:
        job, db = self._job, self._db
        signals = [
            {"key": intake.first_key + row.pop("seat"), "group": name, **row}
            for name, intake in self._intakes.items()
            for row in intake.tally.rows()
            if job.selection.agent in (None, row["agent"])
        ]
        if not any(signal["scores"] for signal in signals):
            agent = f" of the agent {job.selection.agent!r}" if job.selection.agent else ""
            stretch = " in that stretch" if job.selection.unit else ""
            raise BadInput(f"{job.history.name} has no scores{agent}{stretch}")
        insert(db, "signals", signals)
        faults = [
            vars(fault)
            | {"id": number}
            | dict(zip(("start", "end"), map(float, fault.places), strict=True))
            for number, fault in enumerate(job.faults)
        ]
        insert(db, "faults", faults)
        since, until = job.selection.bounds
        db.execute(
            "INSERT INTO scope VALUES (?, ?, ?, ?)", [since, until, clock.tick, len(job.variants)]
        )
        db.execute(script("grades"))
