"""Runs the folds over the embedded log. Any process may; each batch is folded by exactly one."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from .errors import LogUnavailable
from .fold import Processor
from .forks import in_background, unforked
from .log.base import Log, Partition, Positions
from .log.sqlite import FOLD_RECORDS, SqliteLog
from .outage import Outage
from .settings import Settings

if TYPE_CHECKING:
    from .alerts.sender import Sender

MONITOR = "monitor"
"""The lease of `sickbay up`. While it is held, agents' processes leave the folding to it."""

_LEASE_SECONDS = 3.0
_ROOM_FOR_WRITERS = 0.003
_SENDING_AT_EXIT = 5.0


def advance(log: Log, processors: Sequence[Processor]) -> int:
    """Folds all that is pending, and what that causes. Returns the number of records folded."""
    assert isinstance(log, SqliteLog), "on Kafka, the workers run the folds"
    total = 0
    # Others may write for ever, so this is bounded: a fold's output goes through two more at most.
    for _ in range(3):
        ends = _ends(log, processors)
        while folded := _fold_towards(ends, log, processors):
            total += folded
    return total


def run(settings: Settings, stop: threading.Event) -> None:
    """The folds of `sickbay up`."""
    from .processors import processors

    folds = processors(settings, monitor=True)
    outage = Outage("Decisions wait until the log can be written")
    with closing(SqliteLog(settings)) as log:
        renewal = threading.Thread(target=_hold_lease, args=(settings, stop), daemon=True)
        renewal.start()
        while not stop.is_set():
            try:
                _fold_or_wait(log, folds, threading.Event(), 0.2)
                outage.over()
            except LogUnavailable as error:
                outage.failed(error)
                stop.wait(outage.pause)
        renewal.join()


class BackgroundFolds:
    """Folds and alerts in an agent's own process, so that nothing else needs to be running."""

    def __init__(self, settings: Settings, log: SqliteLog) -> None:
        self._settings = settings
        self._log = log
        self._processors: Sequence[Processor] = ()
        self._loading = threading.Lock()
        self._stop = threading.Event()
        self._wake = threading.Event()
        self._outage = Outage("Agents keep their last routes")
        self._thread: threading.Thread | None = None
        self._sender: Sender | None = None

    def start(self) -> None:
        self._thread = in_background("folds", self._run)
        if self._settings.alerts.has_destination:
            in_background("alerts", lambda: self._load_sender().serve(self._stop))

    def close(self) -> None:
        """Leaves nothing undecided, and no alert unsent that can be sent soon."""
        self._stop.set()
        self._wake.set()
        if self._thread:
            self._thread.join()
        try:
            if not self._log.leased(MONITOR):
                advance(self._log, self._load())
                if self._settings.alerts.has_destination:
                    self._load_sender().finish(_SENDING_AT_EXIT)
        except Exception as error:
            self._outage.failed(error)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                if self._log.leased(MONITOR):
                    self._stop.wait(0.5)
                else:
                    _fold_or_wait(self._log, self._load(), self._wake, 5.0)
                self._outage.over()
            except Exception as error:
                self._outage.failed(error)
                self._stop.wait(self._outage.pause)

    def _load(self) -> Sequence[Processor]:
        if not self._processors:
            # The detectors are slow to import, and a process that defers to a monitor never does.
            with unforked():
                from .processors import processors

                self._processors = processors(self._settings, monitor=False)
        return self._processors

    def _load_sender(self) -> "Sender":
        with unforked(), self._loading:
            from .alerts.sender import Sender

            self._sender = self._sender or Sender(self._settings, self._log)
            return self._sender


def _hold_lease(settings: Settings, stop: threading.Event) -> None:
    with closing(SqliteLog(settings)) as log:
        while not stop.is_set():
            with suppress(LogUnavailable):
                log.lease(MONITOR, _LEASE_SECONDS)
            stop.wait(_LEASE_SECONDS / 3)
        with suppress(LogUnavailable):
            log.release(MONITOR)


def _ends(log: SqliteLog, processors: Sequence[Processor]) -> Positions:
    return log.ends({processor.topic for processor in processors})


def _fold_towards(ends: Positions, log: SqliteLog, processors: Sequence[Processor]) -> int:
    """One batch for each processor that is behind, so that none starves the others."""
    folded = log.folded()
    behind = (p for p in processors if folded.get(p.name, 0) < ends[Partition(p.topic, 0)])
    sizes: list[int] = []
    failures: list[Exception] = []
    for processor in behind:
        try:
            sizes.append(log.fold(processor))
        except Exception as error:  # A user's broken detector must not hold up approvals.
            failures.append(error)
    if failures:
        raise failures[0]
    if FOLD_RECORDS in sizes:
        time.sleep(_ROOM_FOR_WRITERS)
    return sum(sizes)


def _fold_or_wait(
    log: SqliteLog, processors: Sequence[Processor], wake: threading.Event, timeout: float
) -> None:
    ends = _ends(log, processors)
    if not _fold_towards(ends, log, processors):
        log.wait(ends, wake, timeout)
