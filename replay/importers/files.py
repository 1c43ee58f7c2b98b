"""Opening a file of rows by its suffix."""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...streams.errors import BadInput
from .csv_file import open_csv
from .json_file import open_json
from .table import ROW, Table


def open_table(path: Path, expected: Collection[str]) -> Table:
    """The `expected` column names help to find a CSV file's header."""
    if not path.is_file():
        raise BadInput(f"{path} is not a file" if path.exists() else f"there is no file {path}")
    with _explained(path):
        match Path(path.name.lower().removesuffix(".gz")).suffix:
            case ".xlsx" | ".xls" | ".ods" | ".numbers":
                raise BadInput(f"{path} is a workbook; save its sheet as CSV UTF-8")
            case ".parquet" | ".pq":
                table = _open_parquet(path)
            case ".json" | ".jsonl" | ".ndjson":
                table = open_json(path)
            case _:
                table = open_csv(path, expected)

    def read(names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with _explained(path):
            yield from table.read(names)

    return replace(table, read=read)


@contextmanager
def _explained(path: Path) -> Generator[None]:
    try:
        yield
    except (UnicodeDecodeError, pa.ArrowException, OSError) as error:
        if isinstance(error, UnicodeDecodeError) or "invalid UTF8" in str(error):
            raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None
        raise BadInput(f"cannot read {path}: {str(error)!r}") from None


def _open_parquet(path: Path) -> Table:
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.empty_table().flatten().column_names
    return Table(path, names, partial(_read_parquet, path))


def _read_parquet(path: Path, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    row = 1
    with pq.ParquetFile(path) as file:
        for nested in file.iter_batches(131_072, columns=list(names)):
            for batch in pa.Table.from_batches([nested]).flatten().to_batches():
                yield batch.append_column(ROW, pa.array(np.arange(row, row + len(batch))))
                row += len(batch)
