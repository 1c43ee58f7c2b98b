"""Results, such as a sweep's, kept as tables. They lie outside the store, which can be deleted."""

import time
import uuid
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...streams.errors import BadInput
from ...streams.settings import Settings
from .folder import durable


def save_table(settings: Settings, name: str, rows: pa.Table, key: str | None = None) -> None:
    """Adds rows to the view `name`, in place of any that were saved under the same `key`."""
    if not all(part.replace("-", "_").isidentifier() for part in (name, f"_{key}")):
        raise BadInput(f"{name!r} and {key!r} must be made of letters, digits and underscores")
    folder = settings.data_dir / "results" / name
    draft = folder / f"{uuid.uuid4().hex}.draft"
    with durable(draft) as file:
        pq.write_table(rows, file)
    draft.replace(folder / f"{key or time.time_ns()}.parquet")


def saved_files(settings: Settings) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = defaultdict(list)
    for path in sorted((settings.data_dir / "results").glob("*/*.parquet")):
        files[path.parent.name].append(path)
    return files
