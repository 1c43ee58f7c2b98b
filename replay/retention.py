"""Applies the retention settings to the log and to the store."""

import threading
from contextlib import closing
from datetime import UTC, datetime

from filelock import Timeout

from ..streams.errors import LogUnavailable
from ..streams.log import open_log
from ..streams.outage import Outage
from ..streams.processors import processors
from ..streams.retention import days_before, expire_log
from ..streams.settings import Settings
from . import store
from .store.folder import Folder
from .store.materialiser import catch_up

PAUSE_SECONDS = 3600.0

_RETRY_SECONDS = 60.0


def run(settings: Settings, stop: threading.Event) -> None:
    """A service of `sickbay up`. With no retention set, it does nothing."""
    outage = Outage("Old data stays until retention can run")
    while settings.retention.is_set and not stop.is_set():
        try:
            expire(settings, datetime.now(UTC))
            outage.over()
        except (LogUnavailable, store.StoreError, OSError, Timeout) as error:
            outage.failed(error)
        stop.wait(_RETRY_SECONDS if outage.error else PAUSE_SECONDS)


def expire(settings: Settings, now: datetime) -> None:
    with closing(open_log(settings)) as log:
        folder = Folder.of(settings, log.identity)
        catch_up(log, folder)
        folds = processors(settings, monitor=False)
        expire_log(log, settings, now, folds, folder.manifest().positions)
    if before := days_before(now, settings.retention.store_days):
        store.expire(settings, before)
