"""A snapshot that any DuckDB client can open, and that later writes leave alone."""

import shutil
from pathlib import Path

from ...streams.errors import BadInput
from . import views
from .snapshot import Snapshot


def export(snapshot: Snapshot, folder: Path) -> Path:
    """Fills a new folder with the Parquet files, `views.sql` and a database, which it returns."""
    folder = folder.absolute()
    if folder.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} is not empty; export to a new folder")
    stored = _placed(snapshot.files, folder / "events")
    saved = _placed(snapshot.saved, folder / "results")
    script = views.standalone(stored, snapshot.gaps) + views.saved(saved, "VIEW")
    (folder / "views.sql").write_text(script, "utf-8")
    database = folder / "sickbay.duckdb"
    with views.open_duckdb(database) as db:
        db.execute(script)
    return database


def _placed(files: views.Files, folder: Path) -> views.Files:
    placed = {name: [folder / name / path.name for path in own] for name, own in files.items()}
    for name, own in files.items():
        (folder / name).mkdir(parents=True)
        for source, target in zip(own, placed[name], strict=True):
            try:
                # The files never change, so a link is as good as a copy and takes no room.
                target.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, target)
    return placed
