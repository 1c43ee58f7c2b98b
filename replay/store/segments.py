"""Writing and reading segments."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...streams.log import Partition
from . import repeats, tables
from .folder import Folder, durable
from .manifest import Manifest, Segment

GROUP_ROWS = 131_072

_COUNTERS = ("offset", "seq", "time", "appended")


def append(
    folder: Folder, manifest: Manifest, table: str, parts: Sequence[tuple[Partition, pa.Table]]
) -> Manifest:
    """Writes new rows as one segment, with repeats marked. Returns the manifest to publish."""
    prints = np.concatenate([repeats.fingerprints(rows, partition) for partition, rows in parts])
    repeat, new = repeats.mark(prints, map(folder.prints_file, manifest.of(table)))
    placed = pa.concat_tables(
        rows.append_column("topic", pa.repeat(topic.name, len(rows))).append_column(
            "partition", pa.repeat(pa.scalar(number, pa.int32()), len(rows))
        )
        for (topic, number), rows in parts
    )
    marked = placed.append_column("repeat", pa.array(repeat))
    segment = write(folder, table, tables.schema(table), [marked], new)
    return manifest.holding(table, [*manifest.of(table), segment])


def write(
    folder: Folder,
    table: str,
    schema: pa.Schema,
    parts: Iterable[pa.Table],
    prints: repeats.Fingerprints,
) -> Segment:
    """There must be at least one row."""
    name = f"{table}-{uuid.uuid4().hex[:16]}"
    counters = [column for column in schema.names if column in _COUNTERS]
    count = 0
    times: list[datetime] = []
    with (
        durable(folder.segments / f"{name}.parquet") as file,
        pq.ParquetWriter(
            file,
            schema,
            use_dictionary=[column for column in schema.names if column not in counters],  # pyright: ignore[reportArgumentType]
            column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        ) as writer,
    ):
        for rows in filter(len, parts):
            writer.write_table(rows, GROUP_ROWS)
            count += len(rows)
            times += (pc.min(rows["appended"]).as_py(), pc.max(rows["appended"]).as_py())
    segment = Segment(name=name, rows=count, oldest=min(times), newest=max(times))
    with durable(folder.prints_file(segment)) as file:
        np.save(file, prints)
    return segment


def read(
    folder: Folder,
    segments: Iterable[Segment],
    columns: Sequence[str] | None = None,
    dictionary: Sequence[str] = (),
) -> Iterator[pa.RecordBatch]:
    """Streams the rows in order. The `dictionary` columns keep the encoding that they have."""
    for segment in segments:
        with pq.ParquetFile(folder.rows_file(segment), read_dictionary=list(dictionary)) as file:
            yield from file.iter_batches(GROUP_ROWS, columns=list(columns) if columns else None)
