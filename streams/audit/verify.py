"""Checks the log against its seals, and names each place where they differ."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson
from pydantic import ValidationError

from ..events.audit import Seal
from ..fold import home_partition
from ..log.base import Log, Partition
from ..settings import Settings
from ..signing import Keyring
from ..topics import SEALS
from .chain import AUDITED, GENESIS, Sealer, chain_name, link, record_digest
from .records import Record, records
from .removals import Removals

MAX_FINDINGS = 100


class Finding(NamedTuple):
    place: str
    problem: str


class Anchor(NamedTuple):
    """A chain's head after the record at `offset`."""

    offset: int
    head: str


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list[Finding])
    """The first `MAX_FINDINGS` of `problems`."""
    problems: int = 0
    sealed: int = 0
    unsealed: int = 0
    payloads: int = 0
    rows: int = 0
    anchors: dict[str, Anchor] = field(default_factory=dict[str, Anchor])

    def add(self, place: str, problem: str) -> None:
        self.problems += 1
        if len(self.findings) < MAX_FINDINGS:
            self.findings.append(Finding(place, problem))


def place_of(chain: str, offset: int, value: bytes | None = None) -> str:
    place = f"{chain} offset {offset}"
    with suppress(ValueError, KeyError, TypeError):
        event = orjson.loads(value or b"")
        place += f" ({event['type']} of run {event['run']})"
    return place


def check_chains(
    log: Log, settings: Settings, removals: Removals, anchors: Mapping[str, Anchor], report: Report
) -> None:
    for offset, objection in removals.objections:
        report.add(place_of("removals:0", offset), objection)
    # In this order, each covers at least what the one before it vouches for.
    folded = {
        partition: offset
        for topic in AUDITED
        for partition, offset in log.progress(Sealer(settings, topic).name, topic).items()
    }
    seal_ends = log.ends([SEALS])
    for partition, end in log.ends(AUDITED).items():
        chain = chain_name(partition)
        home = Partition(SEALS, home_partition(chain.encode(), len(seal_ends)))
        first = removals.offsets.get(chain, 0)
        walk = _Walk(chain, first, anchors.get(chain), not settings.url, report)
        seals = _seals(chain, home, records(log, home, seal_ends[home]), Keyring(settings), report)
        walk.compare(walk.links(seals), records(log, partition, end), folded[partition], end)


def _seals(
    chain: str, home: Partition, stored: Iterator[Record], keyring: Keyring, report: Report
) -> Iterator[Seal]:
    objections: set[str] = set()
    for record in stored:
        if record.key != chain.encode():
            continue
        try:
            seal = Seal.model_validate_json(record.value or b"")
        except ValidationError:
            report.add(place_of(chain_name(home), record.offset), "the seal is unreadable")
            continue
        # A worker whose key is not trusted yet would otherwise be reported for every seal.
        if (objection := keyring.objection(seal)) and objection not in objections:
            objections.add(objection)
            report.add(f"{chain} offset {seal.start}", f"its seal is invalid: {objection}")
        if seal.chain == chain:
            yield seal


class _Walk:
    """Along one chain."""

    def __init__(
        self, chain: str, first: int, anchor: Anchor | None, gapless: bool, report: Report
    ) -> None:
        self._chain = chain
        self._first = first
        self._anchor = anchor if anchor and anchor.offset >= first else None
        self._gapless = gapless
        """Kafka skips the offsets of transaction markers."""
        self._report = report
        self._end = 0
        self._head = GENESIS

    def links(self, seals: Iterator[Seal]) -> Iterator[tuple[int, str]]:
        """Each sealed offset once, with its digest."""
        for seal in seals:
            if seal.start > max(self._end, self._first):
                self._add(max(self._end, self._first), seal.start, "the seal was removed")
            if seal.start > self._end:
                self._end, self._head = seal.start, seal.previous
            head = seal.previous
            for offset, digest in zip(seal.offsets, seal.digests, strict=False):
                if offset >= self._end:
                    if head != self._head:
                        self._add(offset, offset + 1, "the chain was restarted or rewritten")
                    if self._gapless and offset > max(self._end, self._first):
                        self._add(self._end, offset, "removed before it was sealed")
                head = link(head, offset, digest)
                if offset >= self._end:
                    self._end, self._head = offset + 1, head
                    if self._anchor == (offset, head):
                        self._anchor = None
                    if offset >= self._first:
                        yield offset, digest

    def compare(
        self, links: Iterator[tuple[int, str]], stored: Iterator[Record], folded: int, written: int
    ) -> None:
        kept = (record for record in stored if record.offset >= self._first)
        record = next(kept, None)
        missing: list[int] = []
        for offset, digest in links:
            while record and record.offset < offset:
                self._blame(record, "no seal covers it")
                record = next(kept, None)
            if not record or record.offset > offset:
                missing = [missing[0] if missing else offset, offset + 1]
                continue
            if missing:
                self._add(missing[0], missing[1], "removed")
                missing = []
            self._report.sealed += 1
            if record_digest(*record[1:]) != digest:
                self._blame(record, "changed, or moved here from another place")
            record = next(kept, None)
        if missing:
            self._add(missing[0], missing[1], "removed")

        end = max(self._end, self._first)
        if end < folded and (self._gapless or (record and record.offset < folded)):
            self._add(end, folded, "the seal was removed")
        unsealed = bool(record) + sum(1 for _ in kept)
        self._report.unsealed += unsealed
        if self._gapless and end >= folded and (lost := written - end - unsealed) > 0:
            problem = f"{lost} of its newest records were removed before they were sealed"
            self._report.add(self._chain, problem)
        if self._anchor:
            offset = self._anchor.offset
            self._add(offset, offset + 1, "the chain no longer passes through the anchor")
        if self._end:
            self._report.anchors[self._chain] = Anchor(self._end - 1, self._head)

    def _blame(self, record: Record, problem: str) -> None:
        self._report.add(place_of(self._chain, record.offset, record.value), problem)

    def _add(self, start: int, end: int, problem: str) -> None:
        span = f"offsets {start} to {end - 1}" if end - start > 1 else f"offset {start}"
        self._report.add(f"{self._chain} {span}", problem)
