"""Readers for score files from other systems."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ...streams.columns import schema
from ...streams.events.health import Review
from ...streams.settings import Settings
from .csv_file import open_csv
from .options import COLUMNS, ScoreOptions
from .times import times
from .values import names, numbers

__all__ = ["ScoreOptions", "read_scores"]


def read_scores(
    path: Path | str, options: ScoreOptions | None = None, settings: Settings | None = None
) -> Iterator[pa.RecordBatch]:
    """The file's scores in its own order, in the shape of `schema(Review)`. Raises `BadInput`."""
    options = options or ScoreOptions()
    table = open_csv(Path(path), COLUMNS)
    columns = {
        ours: own for ours in COLUMNS if (own := table.find(options.columns.get(ours, ours)))
    }
    for ours in ("agent", "score"):
        if ours not in columns:
            raise table.missing(ours, f"say which it is with --column {ours}=NAME")
    for chunk in table.chunks(columns):
        count = len(chunk["score"].values)
        given = {
            "group": pa.repeat(options.group, count),
            "offset": chunk["score"].rows,
            "appended": pa.nulls(count),
        }
        for ours, cells in chunk.items():
            if ours in ("score", "rules", "judge"):
                given[ours] = values = numbers(cells)
                cells.refuse(pc.or_(pc.less(values, 0), pc.greater(values, 1)), "is off 0..1")
            else:
                given[ours] = times(cells, options.dates) if ours == "time" else names(cells)
        yield pa.record_batch(
            [
                given[field.name].cast(field.type)
                if field.name in given
                else pa.repeat(
                    pa.scalar(Review.model_fields[field.name].default, field.type), count
                )
                for field in schema(Review)
            ],
            schema=schema(Review),
        )
