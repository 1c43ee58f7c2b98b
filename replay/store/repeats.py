"""Finds the copies that an at-least-once log holds, as they are stored.

Removing them in each query would cost a hash table of every event. Instead each segment has its
events' fingerprints beside it, sorted, and a new row is marked if its fingerprint is among them.
"""

from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...streams.log import Partition

Fingerprints = NDArray[np.uint64]


def fingerprints(rows: pa.Table, partition: Partition) -> Fingerprints:
    """From `group` and `id`, else from `client` and `seq`, else from the record's own offset.

    Numbers are added to their client's hash, so one client's events lie in a narrow range.
    """
    if "fingerprint" in rows.column_names:
        return rows["fingerprint"].to_numpy()
    place = f"{partition.topic.name}\0{partition.number}\0"
    prints = _hashes([place]) + rows["offset"].to_numpy().astype(np.uint64)
    if "seq" not in rows.column_names:
        return prints

    numbered = pc.and_(rows["client"].is_valid(), rows["seq"].is_valid())
    own = rows.select(["client", "seq"]).filter(numbered)
    clients = own["client"].combine_chunks().dictionary_encode()
    bases = _hashes(f"{place}{client}" for client in clients.dictionary.to_pylist())
    numbers = own["seq"].to_numpy().astype(np.uint64)
    prints[numbered.to_numpy()] = bases[clients.indices.to_numpy()] + numbers

    named = rows["id"].is_valid()
    groups, ids = (rows[name].filter(named).to_pylist() for name in ("group", "id"))
    prints[named.to_numpy()] = _hashes(map(f"{place}{{}}\0{{}}".format, groups, ids))
    return prints


def mark(prints: Fingerprints, stored: Iterable[Path]) -> tuple[NDArray[np.bool_], Fingerprints]:
    """Which rows repeat an earlier or a stored one, and the others' fingerprints, sorted."""
    distinct, first = np.unique(prints, return_index=True)
    new = ~_among(distinct, stored)
    repeat = np.ones(len(prints), np.bool_)
    repeat[first[new]] = False
    return repeat, distinct[new]


def load(file: Path) -> Fingerprints:
    return np.load(file, mmap_mode="r")


def _among(distinct: Fingerprints, stored: Iterable[Path]) -> NDArray[np.bool_]:
    found = np.zeros(len(distinct), np.bool_)
    if not len(distinct):
        return found
    # Asking about each narrow range first makes the usual answer, "none", cost two searches.
    breaks = np.flatnonzero(np.diff(distinct) > 2**20)
    lows, highs = distinct[np.append(0, breaks + 1)], distinct[np.append(breaks, -1)]
    for known in map(load, stored):
        if len(known) and (_at_or_after(known, lows) - lows <= highs - lows).any():
            found |= _at_or_after(known, distinct) == distinct
    return found


def _at_or_after(known: Fingerprints, wanted: Fingerprints) -> Fingerprints:
    """Past the last, it wraps round to the first, as unsigned subtraction does."""
    return known.take(np.searchsorted(known, wanted), mode="wrap")


def _hashes(texts: Iterable[str]) -> Fingerprints:
    digests = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in texts])
    return np.frombuffer(digests, np.dtype("<u8"))
