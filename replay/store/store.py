"""Opening the store."""

import threading
import uuid
from typing import Self

from ...streams.log import open_log
from ...streams.settings import Settings, load_settings
from . import tables, views
from .compaction import AT_ONCE, compact
from .folder import Folder, StoreError
from .materialiser import Progress, catch_up
from .saved import saved_files
from .snapshot import Snapshot


def connect(
    settings: Settings | None = None, *, offline: bool = False, progress: Progress | None = None
) -> Snapshot:
    """Every event that the log has now. If `offline`, only those stored, without asking the log."""
    settings = settings or load_settings()
    if offline:
        folders = [folder for folder in Folder.all(settings) if folder.has_our_layout]
        if not folders:
            raise StoreError(f"nothing is stored in {settings.data_dir} yet; go online once")
        return _Database(settings).snapshot(folders[-1])
    with Store(settings) as store:
        return store.snapshot(progress=progress)


class Store:
    """For a process that queries again and again, from any thread. It keeps the log open."""

    def __init__(self, settings: Settings) -> None:
        self._log = open_log(settings)
        self._folder = Folder.of(settings, self._log.identity)
        self._database = _Database(settings)

    def snapshot(self, *, fresh: bool = True, progress: Progress | None = None) -> Snapshot:
        """Unless `fresh`, it has what is stored: beside a materialiser, all but about a second."""
        if fresh or not self._folder.manifest().generation:
            catch_up(self._log, self._folder, progress)
            # A running materialiser compacts sooner, and so spares its readers this wait.
            compact(self._folder, at_once=4 * AT_ONCE)
        return self._database.snapshot(self._folder)

    def lag(self) -> int:
        """How many records are still only in the log."""
        return self._folder.manifest().lag(self._log.ends(tables.STORED))

    def close(self) -> None:
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Database:
    """One DuckDB, whose views are made once and shared by its snapshots."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._db = views.open_duckdb()
        spill = settings.data_dir / f"spill-{uuid.uuid4().hex[:8]}"
        self._db.execute(f"SET temp_directory = {views.literal(str(spill))}")
        self._lock = threading.Lock()
        self._has_views = False

    def snapshot(self, folder: Folder) -> Snapshot:
        with self._lock:
            snapshot = Snapshot(folder, saved_files(self._settings), self._db)
            if not self._has_views:
                snapshot.db.execute(views.shared())
                self._has_views = True
        return snapshot
