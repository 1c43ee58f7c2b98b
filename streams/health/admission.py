"""Before a detector sees a score: is it a repeat, whose is it, and is it on its scale?"""

import numpy as np

from ...detectors.compiler import Loop, kernel
from ...detectors.records import ABSENT, Record, Records, record

ADDRESS = record(agent=np.int64, signal=np.int64, seat=np.int64, low=float, high=float, up=bool)
"""How a channel is recognised, by hashes of its names, and its scale."""

MARK = record(key=np.int64, seq=np.int64)
WAYS = 8
CLIENT_MARKS = 64 * WAYS
ID_MARKS = 512 * WAYS

ADMITTED, UNKNOWN_CHANNEL, OFF_SCALE = range(3)


def _admit(
    addresses: Records,
    clients: Records,
    ids: Records,
    envelopes: Records,
    scores: Records,
    start: int,
) -> tuple[int, int]:
    """Admits scores until one needs the caller. Returns its row, and what it needs."""
    for row in range(start, len(scores)):
        envelope = envelopes[row]
        score = scores[row]
        score["seat"] = ABSENT
        channel = _find(addresses, envelope)
        if channel == ABSENT:
            return row, UNKNOWN_CHANNEL
        address = addresses[channel]
        if envelope["score"] < address["low"] or envelope["score"] > address["high"]:
            return row, OFF_SCALE
        if _is_repeat(clients, ids, envelope):
            continue
        share = (envelope["score"] - address["low"]) / (address["high"] - address["low"])
        score["value"] = share if address["up"] else 1 - share
        score["seat"] = address["seat"]
        score["channel"] = channel
    return len(scores), ADMITTED


ADMIT = Loop(_admit)


@kernel
def _find(addresses: Records, envelope: Record) -> int:
    for channel in range(len(addresses)):
        address = addresses[channel]
        if address["agent"] == envelope["agent"] and address["signal"] == envelope["signal"]:
            return channel
    return ABSENT


@kernel
def _is_repeat(clients: Records, ids: Records, envelope: Record) -> bool:
    numbered = envelope["client"] != ABSENT and envelope["seq"] != ABSENT
    if numbered and not _raise_mark(clients, envelope["client"], envelope["seq"]):
        return True
    # An id outlives the client that sent it, as when a request is retried on another server.
    return envelope["id"] != ABSENT and not _raise_mark(ids, envelope["id"], 0)


@kernel
def _raise_mark(marks: Records, key: int, seq: int) -> bool:
    """Whether `seq` is the highest yet for the key.

    Each key has its place among eight, most recently used first, so the table never grows.
    """
    first = (key ^ key >> 31) % (len(marks) // WAYS) * WAYS
    place = first
    while place < first + WAYS - 1 and marks[place]["key"] != key:
        place += 1
    if marks[place]["key"] == key and seq <= marks[place]["seq"]:
        return False
    while place > first:
        marks[place] = marks[place - 1]
        place -= 1
    marks[first]["key"], marks[first]["seq"] = key, seq
    return True
