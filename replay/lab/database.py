"""The DuckDB database in which a replay's results are worked out."""

import tempfile
import uuid
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

Database = duckdb.DuckDBPyConnection
Row = dict[str, Any]
Columns = dict[str, Any]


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


def insert(db: Database, table: str, rows: Columns | list[Row]) -> None:
    """By name: a column that `rows` lacks is null."""
    if rows:
        arrow = pa.Table.from_pylist(rows) if isinstance(rows, list) else pa.Table.from_pydict(rows)
        db.register("new_rows", arrow)
        db.execute(f"INSERT INTO {table} BY NAME FROM new_rows")
        db.unregister("new_rows")
