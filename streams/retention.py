"""Removes what is older than the retention settings allow, once nothing needs to read it."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice

from pydantic import ValidationError

from .audit.chain import AUDITED, chain_name
from .audit.records import records
from .events.audit import Expired, Seal
from .fold import Processor
from .log.base import Log, Partition, Positions
from .log.sqlite import SqliteLog
from .settings import Settings
from .signing import Keyring
from .topics import (
    INBOX,
    KILLS,
    PAYLOADS,
    REMOVALS,
    RESUMES,
    SEALED,
    SEALS,
    TOPICS,
    Message,
    Topic,
    message,
)

LONGEST_WAIT_DAYS = 90
"""A suspended run may wait this long, so what it needs is kept at least as long."""

# A kill holds until it is lifted, and the notices of removal account for all other gaps.
_KEPT = (KILLS, REMOVALS)
_FOR_WAITING_RUNS = (INBOX, RESUMES, SEALED)
_TOMBSTONES_AT_ONCE = 5000


def expire_log(
    log: Log,
    settings: Settings,
    now: datetime,
    processors: Sequence[Processor],
    stored: Positions,
) -> None:
    """No record goes before every processor has folded it, and it is among those `stored`."""
    keep = settings.retention
    topics = [t for t in TOPICS if not t.compacted and t not in (*_KEPT, SEALS)]
    cuts = _cuts(log, topics, now, keep.log_days)
    for read in [stored, *(log.progress(each.name, each.topic) for each in processors)]:
        cuts |= {at: min(cut, read[at]) for at, cut in cuts.items() if at in read}
    text_cuts = _cuts(log, [PAYLOADS, SEALED], now, keep.text_days)

    notice = Expired(
        group="sickbay",
        by="retention",
        offsets={chain_name(at): cut for at, cut in cuts.items() if at.topic in AUDITED},
        payloads_before=days_before(now, keep.text_days),
        segments_before=days_before(now, keep.store_days),
    )
    log.append([message(Keyring(settings).sign(notice))])
    if cuts:
        log.trim(cuts)
        log.trim({at: min(cut, stored.get(at, cut)) for at, cut in _spent_seals(log).items()})
    if isinstance(log, SqliteLog):
        log.trim(text_cuts)
        log.scrub()
    else:
        for partition, cut in text_cuts.items():
            _bury(log, partition, cut)


def days_before(now: datetime, days: float | None) -> datetime | None:
    return now - timedelta(days=days) if days else None


def _cuts(
    log: Log, topics: Iterable[Topic], now: datetime, days: float | None
) -> dict[Partition, int]:
    """For each partition that has older records, the first offset to keep."""
    cuts: dict[Partition, int] = {}
    if days:
        for partition, end in log.ends(list(topics)).items():
            waits = partition.topic in _FOR_WAITING_RUNS
            oldest = now - timedelta(days=max(days, LONGEST_WAIT_DAYS) if waits else days)
            for record in records(log, partition, end):
                if record.appended >= oldest.timestamp() * 1000:
                    break
                cuts[partition] = record.offset + 1
    return cuts


def _spent_seals(log: Log) -> dict[Partition, int]:
    """Seals go when their records have."""
    starts = {chain_name(at): start for at, start in log.starts(AUDITED).items()}
    cuts: dict[Partition, int] = {}
    for partition, end in log.ends([SEALS]).items():
        for record in records(log, partition, end):
            try:
                seal = Seal.model_validate_json(record.value or b"")
            except ValidationError:
                break
            if max(seal.offsets, default=0) >= starts.get(seal.chain, 0):
                break
            cuts[partition] = record.offset + 1
    return cuts


def _bury(log: Log, partition: Partition, cut: int) -> None:
    """Kafka does not trim a compacted topic, so each old key gets a tombstone."""
    # Only sealed data is ever written again under the same key.
    end = log.ends([SEALED])[partition] if partition.topic is SEALED else cut
    old: set[bytes] = set()
    for offset, _, key, value in records(log, partition, end):
        if offset < cut and value is not None:
            old.add(key or b"")
        else:
            old.discard(key or b"")
    tombstones = (Message(partition.topic, key, None) for key in old)
    while some := list(islice(tombstones, _TOMBSTONES_AT_ONCE)):
        log.append(some)
