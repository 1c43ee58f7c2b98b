"""Checks that every payload is as its event says, or was removed on purpose."""

import hashlib
from array import array
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ..brakes.keyed import moment
from ..events.runs import PayloadRef, RunEvent
from ..fold import Logged, decode
from ..log.base import Log, Positions
from ..log.scan import scan
from ..payloads import PayloadChanged, chunks_of, join
from ..topics import OUTPUTS, PAYLOADS
from .chain import chain_name
from .removals import Removals
from .verify import Report

_LOOKED_UP_AT_ONCE = 200
_HEAD_START = timedelta(minutes=10)
"""A payload is appended before its event, and so expires a little sooner."""


def check_payloads(log: Log, removals: Removals, report: Report) -> None:
    ends = log.ends([OUTPUTS])
    doubtful = _doubtful(log, ends, _intact(log), removals, report)
    while some := list(islice(doubtful, _LOOKED_UP_AT_ONCE)):
        chunks = chunks_of(log, [ref for _, ref in some])
        for place, ref in some:
            try:
                if join(ref, chunks) is None:
                    report.add(place, "removed, though not erased or expired")
            except PayloadChanged:
                report.add(place, "changed")


def _intact(log: Log) -> NDArray[np.uint64]:
    """The payloads of one chunk that match their key. One pass spares a look-up for each."""
    matching, others = array("Q"), array("Q")
    for batch in scan(log, log.ends([PAYLOADS]), log.starts([PAYLOADS])):
        for key, value in zip(batch.keys, batch.values, strict=True):
            digest = (key or b"").removesuffix(b"/0")
            is_whole = hashlib.sha256(value or b"").hexdigest().encode() == digest
            (matching if is_whole else others).append(_short(digest))
    return np.setdiff1d(np.array(matching, np.uint64), np.array(others, np.uint64))


def _doubtful(
    log: Log, ends: Positions, intact: NDArray[np.uint64], removals: Removals, report: Report
) -> Iterator[tuple[str, PayloadRef]]:
    for batch in scan(log, ends, log.starts([OUTPUTS])):
        for record in decode(batch):
            if not isinstance(record, Logged) or record.offset >= ends[batch.partition]:
                continue
            event = record.event
            assert isinstance(event, RunEvent)
            if not event.payloads or _is_excused(record, event.run, removals):
                continue
            for name, ref in event.payloads.items():
                report.payloads += 1
                wanted = np.uint64(_short(ref.digest.encode()))
                at = intact.searchsorted(wanted)
                if at == len(intact) or intact[at] != wanted:
                    place = f"{chain_name(batch.partition)} offset {record.offset}"
                    yield f"{place} (the payload {name} of run {event.run})", ref


def _is_excused(record: Logged, run: str, removals: Removals) -> bool:
    expired = removals.payloads_before
    return record.offset < removals.erased.get(run, 0) or bool(
        expired and moment(record.appended) < expired + _HEAD_START
    )


def _short(digest: bytes) -> int:
    return hash(digest) & 0xFFFF_FFFF_FFFF_FFFF
