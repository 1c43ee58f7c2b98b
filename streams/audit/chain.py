"""The hash chain, and the fold that extends it. Each audited partition has a chain of its own."""

import hashlib
from typing import Literal

from ..brakes.keyed import moment
from ..events.audit import Seal
from ..events.base import Value
from ..fold import Checkpoint, Folded, Load, Rejected, dead_letter, decode, misplaced
from ..log.base import Batch, Partition
from ..settings import Settings
from ..signing import Keyring
from ..topics import CASES, GUARDS, OUTPUTS, SAMPLES, Topic, message

AUDITED = (OUTPUTS, GUARDS, CASES, SAMPLES)
GENESIS = "0" * 64

_RECORDS_PER_SEAL = 2000


def chain_name(partition: Partition) -> str:
    return f"{partition.topic.name}:{partition.number}"


def record_digest(appended: int, key: bytes | None, value: bytes | None) -> str:
    key = key or b""
    return hashlib.sha256(b"%d:%d:%b%b" % (appended, len(key), key, value or b"")).hexdigest()[:32]


def link(head: str, offset: int, digest: str) -> str:
    """One record at a time, so that the chain does not depend on where batches were cut."""
    return hashlib.sha256(f"{head}:{offset}:{digest}".encode()).hexdigest()


class Head(Value):
    v: Literal[1] = 1
    head: str


class Sealer:
    def __init__(self, settings: Settings, topic: Topic) -> None:
        self.name = f"audit-{topic.name}"
        self.topic = topic
        self._keyring = Keyring(settings)

    def fold(self, batch: Batch, load: Load) -> Folded:
        chain = chain_name(batch.partition)
        stored = load(chain)
        start = stored.offset + 1 if stored else 0
        head = Head.model_validate_json(stored.state).head if stored else GENESIS
        rows = [row for row, offset in enumerate(batch.offsets) if offset >= start]
        folded = Folded()
        # The guards topic has another fold, which dead-letters its records.
        if self.topic is not GUARDS:
            unusable = (record for record in _unusable(batch) if record.offset >= start)
            folded.messages += [dead_letter(batch.partition, record) for record in unusable]

        for at in range(0, len(rows), _RECORDS_PER_SEAL):
            some = rows[at : at + _RECORDS_PER_SEAL]
            seal = Seal(
                group="sickbay",
                id=f"{chain}:{start}:{len(some)}",
                time=moment(batch.appended[some[-1]]),
                by="monitor",
                chain=chain,
                start=start,
                previous=head,
                offsets=tuple(batch.offsets[row] for row in some),
                digests=tuple(
                    record_digest(batch.appended[row], batch.keys[row], batch.values[row])
                    for row in some
                ),
            )
            for offset, digest in zip(seal.offsets, seal.digests, strict=True):
                head, start = link(head, offset, digest), offset + 1
            folded.messages.append(message(self._keyring.sign(seal)))
            state = Head(head=head).model_dump_json().encode()
            folded.checkpoints[chain] = Checkpoint(start - 1, state)
        return folded


def _unusable(batch: Batch) -> list[Rejected]:
    """Sealed like the rest, but they will be in no run's trail."""
    found: list[Rejected] = []
    for record, key in zip(decode(batch), batch.keys, strict=True):
        if isinstance(record, Rejected):
            found.append(record)
        elif key != record.event.key.encode():
            found.append(Rejected(record.offset, f"the record's key must be {record.event.key!r}"))
        elif reason := misplaced(record.event.key, batch):
            found.append(Rejected(record.offset, reason))
    return found
