"""The DuckDB database in which a replay's results are worked out."""

import tempfile
import uuid
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

Database = duckdb.DuckDBPyConnection
Row = dict[str, Any]
Columns = dict[str, Any]

_ROWS_AT_ONCE = 500_000


def scratch_database() -> Database:
    """In memory, up to a bound. DuckDB makes the folder only if it spills, and removes it."""
    spill = Path(tempfile.gettempdir()) / f"sickbay-{uuid.uuid4().hex}"
    db = duckdb.connect(
        config={
            "memory_limit": "600MB",
            "temp_directory": str(spill),
            "autoinstall_known_extensions": False,
        }
    )
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def script(name: str) -> str:
    return files(__package__ or "").joinpath("sql", f"{name}.sql").read_text("utf-8")


def insert(db: Database, table: str, rows: list[Row]) -> None:
    _append(db, table, [pa.Table.from_pylist(rows)] if rows else [])


def insert_parts(db: Database, table: str, parts: Iterable[Columns]) -> None:
    """All parts have the same columns, or none. A column that they lack is null."""
    waiting: list[pa.Table] = []
    for part in filter(None, parts):
        waiting.append(pa.Table.from_pydict(part))
        if sum(map(len, waiting)) >= _ROWS_AT_ONCE:
            _append(db, table, waiting)
            waiting = []
    _append(db, table, waiting)


def _append(db: Database, table: str, parts: list[pa.Table]) -> None:
    if parts:
        db.register("new_rows", pa.concat_tables(parts).combine_chunks())
        db.execute(f"INSERT INTO {table} BY NAME FROM new_rows")
        db.unregister("new_rows")
