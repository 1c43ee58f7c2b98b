"""Reading the trail: one run's in order, or every run's as a stream."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ..brakes.keyed import moment
from ..errors import BadInput
from ..events.base import Event
from ..events.brakes import ToolRejected
from ..events.inbox import CaseChanged
from ..events.runs import PayloadRef, RunEvent
from ..fold import Logged, decode
from ..log.base import Batch, Log, Partition
from ..log.scan import scan
from ..log.sqlite import SqliteLog
from ..payloads import read_payloads
from ..repeats import Seen
from ..settings import Settings
from ..topics import CASES, GUARDS, KILLS, OUTPUTS, PAYLOADS, REMOVALS, SAMPLES, Message, Topic
from .chain import AUDITED, record_digest

_REMEMBERED = 100_000
_ENTRIES_AT_ONCE = 200


@dataclass
class Entry:
    partition: Partition
    offset: int
    appended: datetime
    digest: str
    """As its seal has it."""
    event: Event
    payloads: dict[str, Any] = field(default_factory=dict[str, Any])
    """Those of `refs` that have not been erased."""

    @property
    def refs(self) -> dict[str, PayloadRef]:
        return (isinstance(self.event, RunEvent) and self.event.payloads) or {}

    def as_json(self) -> dict[str, Any]:
        return {
            "v": 1,
            "topic": self.partition.topic.name,
            "partition": self.partition.number,
            "offset": self.offset,
            "appended": self.appended.isoformat(timespec="milliseconds"),
            "digest": self.digest,
            "event": self.event.model_dump(mode="json", exclude_none=True),
            "payloads": self.payloads,
        }


Timed = TypeVar("Timed", Entry, Logged)


def run_trail(log: Log, run: str, *, payloads: bool = True) -> list[Entry]:
    """Each event once, in order. Raises `PayloadChanged` rather than show a changed payload."""
    keyed = (log.find(topic, [run.encode()]) for topic in (OUTPUTS, CASES, REMOVALS))
    entries = list(_entries(batch for found in keyed for batch in found))
    groups = {entry.event.group.encode() for entry in entries}
    for topic in (GUARDS, SAMPLES):
        entries += _entries(log.find(topic, groups) if groups else _batches(log, topic))
    entries = in_order([entry for entry in entries if getattr(entry.event, "run", None) == run])
    return _with_payloads(log, entries) if payloads else entries


def unknown_run(run: str) -> BadInput:
    return BadInput(f'the log has no run {run!r}; `sickbay sql "FROM runs"` lists them')


def whole_trail(
    log: Log, since: datetime | None = None, *, payloads: bool = True
) -> Iterator[Entry]:
    """A topic at a time, each partition in its own order."""
    with ExitStack() as held:
        source = _indexed_payloads(log, held) if payloads else None
        entries = _entries(
            batch for topic in (*AUDITED, KILLS, REMOVALS) for batch in _batches(log, topic)
        )
        wanted = (entry for entry in entries if not since or entry.appended >= since)
        while some := list(islice(wanted, _ENTRIES_AT_ONCE)):
            yield from _with_payloads(source, some) if source else some


def _batches(log: Log, topic: Topic) -> Iterator[Batch]:
    return scan(log, log.ends([topic]), log.starts([topic]))


def _entries(batches: Iterable[Batch]) -> Iterator[Entry]:
    seen: defaultdict[Partition, Seen] = defaultdict(Seen)
    for batch in batches:
        for record, key, value in zip(decode(batch), batch.keys, batch.values, strict=True):
            if isinstance(record, Logged) and seen[batch.partition].is_new(
                record.event, _REMEMBERED
            ):
                offset, appended, event = record
                digest = record_digest(appended, key, value)
                yield Entry(batch.partition, offset, moment(appended), digest, event)


def occurred(entry: Entry | Logged) -> datetime:
    """The monitor may tell of a vote long after it, and then gives the vote's own time."""
    if isinstance(entry.event, CaseChanged | ToolRejected) and entry.event.time:
        return entry.event.time
    return entry.appended if isinstance(entry.appended, datetime) else moment(entry.appended)


def in_order(entries: list[Timed]) -> list[Timed]:
    """By the log's clock; but topics race, so each client's events take the order it gave them."""
    entries.sort(key=occurred)
    slots: defaultdict[str, list[int]] = defaultdict(list)
    for slot, entry in enumerate(entries):
        if entry.event.client:
            slots[entry.event.client].append(slot)
    for own in slots.values():
        numbered = sorted((entries[slot] for slot in own), key=lambda entry: entry.event.seq or 0)
        for slot, entry in zip(own, numbered, strict=True):
            entries[slot] = entry
    return entries


def _with_payloads(log: Log, entries: list[Entry]) -> list[Entry]:
    found = read_payloads(log, [ref for entry in entries for ref in entry.refs.values()])
    for entry in entries:
        refs = entry.refs.items()
        entry.payloads = {name: found[ref.digest] for name, ref in refs if ref.digest in found}
    return entries


def _indexed_payloads(log: Log, held: ExitStack) -> Log:
    """Every look-up on Kafka is a scan, so its payloads are copied once to a temporary file."""
    if isinstance(log, SqliteLog):
        return log
    folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
    copy = held.enter_context(closing(SqliteLog(Settings(data_dir=folder))))
    for batch in _batches(log, PAYLOADS):
        chunks = zip(batch.keys, batch.values, strict=True)
        copy.append([Message(PAYLOADS, key or b"", value) for key, value in chunks])
    return copy
