"""Waiting for new records in a file, which has no way to announce them."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from ..errors import LogUnavailable
from ..forks import ForkAware, in_background
from ..topics import Topic
from .base import Batch, Partition, Positions

_BUSY_POLL = 0.004
_QUIET_POLL = 0.025
_IDLE_POLL = 0.1
_QUIET_AFTER = 1.0
_IDLE_AFTER = 10.0


class Watcher(ForkAware):
    """Wakes readers: at once for this process's writes, and by one polling thread for others'."""

    def __init__(self, read_ends: Callable[[], dict[str, int]]) -> None:
        self.read_ends = read_ends
        self._ends: dict[str, int] = {}
        self._last_write = self._last_foreign_write = time.monotonic()
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[threading.Event, Positions] = {}
        self._polling = False

    def wait(self, positions: Positions, wake: threading.Event, timeout: float) -> None:
        """Until a topic has grown past its position, or someone else sets `wake`."""
        with self._lock:
            if self._grown(positions):
                return
            self._waiting[wake] = positions
            if not self._polling:
                self._polling = bool(in_background("watcher", self._poll))
        wake.wait(timeout)
        with self._lock:
            del self._waiting[wake]
            wake.clear()

    def announce(self, ends: dict[str, int]) -> bool:
        """Returns whether any of it was news."""
        with self._lock:
            news = {name: end for name, end in ends.items() if end > self._ends.get(name, 0)}
            if news:
                self._ends |= news
                self._last_write = time.monotonic()
                for wake, positions in self._waiting.items():
                    if self._grown(positions):
                        wake.set()
            return bool(news)

    def wake_all(self) -> None:
        with self._lock:
            for wake in self._waiting:
                wake.set()

    def _grown(self, positions: Positions) -> bool:
        return any(self._ends.get(at.topic.name, 0) > offset for at, offset in positions.items())

    def _pause(self) -> float:
        now = time.monotonic()
        if now - self._last_foreign_write < _QUIET_AFTER:
            return _BUSY_POLL
        return _QUIET_POLL if now - self._last_write < _IDLE_AFTER else _IDLE_POLL

    def _poll(self) -> None:
        while True:
            time.sleep(self._pause())
            with self._lock:
                if not self._waiting:
                    self._polling = False
                    return
            # The readers meet the error themselves, at their next read.
            with suppress(LogUnavailable):
                if self.announce(self.read_ends()):
                    self._last_foreign_write = time.monotonic()


class SqliteReader:
    def __init__(
        self,
        read: Callable[[Topic, int], Batch | None],
        watcher: Watcher,
        topics: Collection[Topic],
        start: Positions,
    ) -> None:
        self._read = read
        self._watcher = watcher
        self._wake = threading.Event()
        partitions = [Partition(topic, 0) for topic in topics]
        self._positions = {partition: start.get(partition, 0) for partition in partitions}

    @property
    def positions(self) -> Positions:
        return dict(self._positions)

    def poll(self, timeout: float) -> list[Batch]:
        batches = self._next()
        if batches or timeout <= 0:
            return batches
        self._watcher.wait(self._positions, self._wake, timeout)
        return self._next()

    def close(self) -> None:
        self._wake.set()

    def _next(self) -> list[Batch]:
        ends = self._watcher.read_ends()
        batches: list[Batch] = []
        moved: dict[Partition, int] = {}
        for at, offset in self._positions.items():
            if offset < (end := ends.get(at.topic.name, 0)):
                batch = self._read(at.topic, offset)
                # With none, the last records have been deleted, and there is nothing to wait for.
                moved[at] = batch.offsets[-1] + 1 if batch else end
                batches += [batch] if batch else []
        self._positions |= moved
        return batches
