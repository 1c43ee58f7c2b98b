"""CSV as people and spreadsheets save it: any separator, with a title or blank rows."""

import csv
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...streams.errors import BadInput
from .table import ROW, Table, open_text, spelling

_HEADER_WITHIN = 50
_BLOCK_BYTES = 8 << 20


class _Header(NamedTuple):
    row: int
    separator: str
    names: list[str]


def open_csv(path: Path, expected: Collection[str]) -> Table:
    """The header is the early row that holds most of the `expected` names."""
    known = set(map(spelling, expected))
    with open_text(path) as file:
        lines = list(islice(iter(partial(file.readline, 100_000), ""), _HEADER_WITHIN))
    candidates = [
        _Header(
            row, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        )
        for row, line in enumerate(lines, 1)
        for separator in ",;\t|"
        if line.strip()
    ]
    if not candidates:
        raise BadInput(f"{path} is empty")
    header = max(
        candidates,
        key=lambda each: (len(known.intersection(map(spelling, each.names))), len(each.names) > 1),
    )
    return Table(path, header.names, partial(_read, path, header))


def _read(path: Path, header: _Header, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    skipped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> Literal["skip", "error"]:
        if row.text.replace(header.separator, "").strip():
            ragged.append(row)
            return "error"
        skipped.append(row.number or 0)
        return "skip"

    last = header.row
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            # Only on one thread does the reader know the number of a ragged row.
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES,
                skip_rows=header.row,
                column_names=header.names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(names), column_types=dict.fromkeys(names, pa.string())
            ),
        ):
            rows = np.arange(last + 1, last + 1 + batch.num_rows + len(skipped))
            rows = rows[~np.isin(rows, skipped)][: batch.num_rows]
            last = int(rows.max(initial=last))
            yield batch.append_column(ROW, pa.array(rows))
    except pa.ArrowInvalid as error:
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            return
        if not ragged:
            raise
        raise BadInput(
            f"{path}, row {ragged[0].number}: {ragged[0].text[:60]!r} has "
            f"{ragged[0].actual_columns} fields where the header has {len(header.names)}; remove "
            f"the row, or put quotes around a value that holds {header.separator!r}"
        ) from None
