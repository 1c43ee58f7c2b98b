"""Scores in pieces that are large enough to be fast and small enough to bound memory."""

import math
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from .database import scratch_database

CHUNK_ROWS = 250_000
"""Small enough that the allocator hands each chunk the memory of the one before."""
_GROUPS_A_CHUNK = 250
_MOST_GROWTH = 4

T = TypeVar("T")


def chunks(batches: Iterable[pa.RecordBatch], group: str | None) -> Iterator[pa.Table]:
    """With a `group`, only its rows. Columns that hold nothing are left out."""
    waiting: list[pa.Table] = []
    rows = size = 0
    for batch in batches:
        size = size or _size(batch)
        filled = [name for name in batch.schema.names if batch[name].null_count < len(batch)]
        table = pa.Table.from_batches([batch]).select(filled)
        if group is not None and len(table):
            table = table.filter(pc.field("group") == group)
        for start in range(0, len(table), CHUNK_ROWS):
            waiting.append(table.slice(start, CHUNK_ROWS))
            rows += len(waiting[-1])
            if rows >= size:
                yield _joined(waiting)
                waiting, rows = [], 0
    if waiting:
        yield _joined(waiting)


def _size(first: pa.RecordBatch) -> int:
    """Each group costs some Python in each chunk, so many groups call for larger chunks."""
    groups = len(first["group"].unique())
    return CHUNK_ROWS * min(math.ceil(groups / _GROUPS_A_CHUNK), _MOST_GROWTH)


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def in_time_order(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Rows of the same moment keep their order. The sort spills to disk."""
    rest = iter(batches)
    first = next(rest)
    scores = pa.RecordBatchReader.from_batches(first.schema, chain([first], rest))
    with scratch_database() as db:
        db.register("scores", scores)
        numbered = "(SELECT *, row_number() OVER () AS n FROM scores)"
        yield from db.sql(f"SELECT * EXCLUDE n FROM {numbered} ORDER BY time, n").to_arrow_reader(
            CHUNK_ROWS
        )


def one_ahead(items: Iterator[T]) -> Generator[T]:
    """Makes each item on another thread while the one before it is being used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
