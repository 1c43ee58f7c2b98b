"""Imported scores on their way through the log, many to a record."""

import base64
from collections.abc import Iterator
from functools import cache

import pyarrow as pa
import pyarrow.parquet as pq

from ...streams import columns
from ...streams.events.health import Review
from ...streams.events.imports import ScoresImported

_MAX_ROWS = 32_768
_MAX_BYTES = 600_000
"""In base64 this still fits a Kafka record."""


@cache
def schema() -> pa.Schema:
    """A review, the name of its file, and what tells it from every other imported score."""
    origin = pa.schema({"source": pa.string(), "fingerprint": pa.uint64()})
    return pa.unify_schemas([columns.schema(Review), origin])


def pack(scores: pa.Table) -> Iterator[ScoresImported]:
    if len(scores) <= _MAX_ROWS:
        file = pa.BufferOutputStream()
        pq.write_table(scores, file, compression="zstd")
        if file.tell() <= _MAX_BYTES:
            text = base64.b64encode(file.getvalue().to_pybytes()).decode()
            yield ScoresImported(group="imports", parquet=text)
            return
    yield from pack(scores.slice(0, len(scores) // 2))
    yield from pack(scores.slice(len(scores) // 2))


def unpack(event: ScoresImported, offset: int, appended: int) -> pa.Table | None:
    """The scores at the record's place in the log, or None if `pack` did not make it."""
    try:
        file = pq.ParquetFile(pa.BufferReader(base64.b64decode(event.parquet)))
        if file.metadata.num_rows > _MAX_ROWS:
            return None
        scores = file.read(use_threads=False).cast(schema())
    except (ValueError, OSError, pa.ArrowException):
        return None
    if scores["fingerprint"].null_count:
        return None
    for name, value in (("offset", offset), ("appended", appended)):
        place = pa.repeat(value, len(scores)).cast(schema().field(name).type)
        scores = scores.set_column(schema().get_field_index(name), name, place)
    return scores
