"""From a table of reviews to the flat records that the detectors read, group by group."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...detectors.compiler import Loop
from ...detectors.records import ABSENT, MODES, SCORE, Records, record

ENVELOPE = record(
    row=np.int64,  # in the table
    offset=np.int64,
    score=float,  # on its signal's own scale
    seq=np.int64,
    agent=np.int64,  # this and the rest are hashes of text
    signal=np.int64,
    client=np.int64,
    id=np.int64,
)
"""What admission needs to know of a score, and detectors do not."""


@dataclass(frozen=True, slots=True)
class Scores:
    """Reviews in log order. `Monitor.admit` fills in each record's seat, channel and value."""

    records: Records
    envelopes: Records
    table: pa.Table

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: slice) -> "Scores":
        return Scores(self.records[rows], self.envelopes[rows], self.table)

    def split(self, offset: int) -> tuple["Scores", "Scores"]:
        """Those before the offset, and the rest."""
        cut = int(self.envelopes["offset"].searchsorted(offset))
        return self[:cut], self[cut:]

    def field(self, name: str, row: int) -> Any:
        return self.table[name][int(self.envelopes[row]["row"])].as_py()


NO_SCORES = Scores(np.zeros(0, SCORE), np.zeros(0, ENVELOPE), pa.Table.from_pydict({}))


def by_group(table: pa.Table) -> Iterator[tuple[str, Scores]]:
    """Takes a table in the shape of `schema(Review)`, in log order.

    Text columns may be dictionary-encoded, which is faster. Columns that are all null may be left
    out, as may `mode`, `standby` and `bad_input`.
    """
    if not len(table):
        return
    groups = _column(table, "group").dictionary_encode()
    codes: NDArray[np.int64] = groups.indices.to_numpy()
    # Narrow codes get numpy's radix sort.
    order = codes.astype(np.min_scalar_type(len(groups.dictionary))).argsort(kind="stable")
    records, envelopes = _flatten(table)
    scores = Scores(records.take(order), envelopes.take(order), table)
    start = 0
    for name, count in zip(
        groups.dictionary.to_pylist(), np.bincount(codes).tolist(), strict=False
    ):
        if count:
            yield name, scores[start : start + count]
            start += count


def _flatten(table: pa.Table) -> tuple[Records, Records]:
    records, envelopes = np.zeros(len(table), SCORE), np.empty(len(table), ENVELOPE)
    envelopes["row"] = np.arange(len(table))
    for target, name, absent in (
        (envelopes, "offset", ABSENT),
        (envelopes, "score", np.nan),
        (envelopes, "seq", ABSENT),
        (records, "rules", np.nan),
        (records, "judge", np.nan),
        (records, "epoch", ABSENT),
        (records, "standby", False),
        (records, "bad_input", False),
    ):
        column = _column(table, name)
        target[name] = absent if column is None else _filled(column, absent)
    for target, names in (
        (envelopes, ("agent", "signal", "client", "id")),
        (records, ("task", "session", "input", "version")),
    ):
        for name in names:
            column = _column(table, name)
            target[name] = ABSENT if column is None else _hashes(column)
    time = _column(table, "time")
    records["time"] = np.nan if time is None else _seconds(time)
    if (mode := _column(table, "mode")) is not None:
        mode = mode.dictionary_encode()
        codes = np.array([MODES.index(name) for name in mode.dictionary.to_pylist()])
        records["mode"] = codes[mode.indices.to_numpy()]
    return records, envelopes


def _column(table: pa.Table, name: str) -> Any:
    """The column in one piece, or None if it holds nothing."""
    if table.schema.get_field_index(name) < 0:
        return None
    column = cast(Any, table[name])
    if column.null_count == len(column):
        return None
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _filled(column: Any, absent: float) -> NDArray[Any]:
    return (column.fill_null(absent) if column.null_count else column).to_numpy(False)


def _seconds(times: Any) -> NDArray[np.float64]:
    return (times.to_numpy(False) - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _hashes(texts: Any) -> NDArray[np.int64]:
    if pa.types.is_dictionary(texts.type):
        return np.append(_hashes(texts.dictionary), ABSENT)[
            _filled(texts.indices.cast("int32"), -1)
        ]
    texts = texts.cast(pa.large_string())
    _, ends, data = texts.buffers()
    hashes = np.empty(len(texts), np.int64)
    HASH.for_rows(len(texts))(
        np.frombuffer(memoryview(ends).toreadonly(), np.int64, len(texts) + 1, 8 * texts.offset),
        np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8),
        hashes,
    )
    return hashes


def hash_text(text: str) -> int:
    data, hashes = np.frombuffer(text.encode(), np.uint8), np.empty(1, np.int64)
    _hash_all(np.array([0, len(data)]), data, hashes)
    return int(hashes[0])


def _hash_all(ends: NDArray[np.int64], data: NDArray[np.uint8], hashes: NDArray[np.int64]) -> None:
    """Multiply-with-carry, which never overflows, so Python's integers and the machine's agree."""
    for row in range(len(hashes)):
        digest = 0x2545F4914F6CDD1D
        for byte in data[ends[row] : ends[row + 1]]:
            digest += int(byte)
            digest = (digest & 0x7FFFFFFF) * 2083801278 + (digest >> 31)
        hashes[row] = digest if ends[row] < ends[row + 1] else ABSENT


HASH = Loop(_hash_all)
