"""The SQL that lays the views of `views.sql` over a set of files."""

import glob
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import duckdb

from .manifest import Gap

Files = Mapping[str, Sequence[Path]]


def open_duckdb(path: Path | str = ":memory:") -> duckdb.DuckDBPyConnection:
    """It works in UTC, and never downloads an extension."""
    db = duckdb.connect(path, config={"autoinstall_known_extensions": False})
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL python_enable_replacements = false")
    return db


def shared() -> str:
    """Views that are made once, and show each connection what its `variables` say."""
    return _views("getvariable('segments')", "getvariable('gaps')")


def variables(files: Files, gaps: Sequence[Gap]) -> str:
    return f"SET VARIABLE segments = {_segments(files)}; SET VARIABLE gaps = {_gaps(gaps)};\n"


def standalone(files: Files, gaps: Sequence[Gap]) -> str:
    return _views(_segments(files), _gaps(gaps))


def saved(files: Files, kind: Literal["VIEW", "TEMP VIEW"]) -> str:
    return "".join(
        f'CREATE {kind} "{name}" AS FROM read_parquet([{", ".join(map(pattern, own))}], '
        "union_by_name = true, hive_partitioning = false);\n"
        for name, own in files.items()
    )


def pattern(path: Path) -> str:
    """A path as SQL. DuckDB would take brackets in it for a wildcard."""
    return literal(glob.escape(str(path)))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _views(segments: str, gaps: str) -> str:
    macros = f"CREATE MACRO segment_files() AS {segments};\nCREATE MACRO gap_list() AS {gaps};\n\n"
    return macros + Path(__file__).with_suffix(".sql").read_text("utf-8")


def _segments(files: Files) -> str:
    listed = {table: [glob.escape(str(path)) for path in own] for table, own in files.items()}
    return f"{literal(json.dumps(listed))}::JSON::MAP(VARCHAR, VARCHAR[])"


def _gaps(gaps: Sequence[Gap]) -> str:
    return literal(json.dumps([gap.model_dump(mode="json") for gap in gaps]))
