"""Events on their way from local disk to Kafka.

Every event passes through the spool, an embedded log that the machine's processes share, so an
outage needs no path of its own, and whoever runs next sends what a dead process left behind.
"""

import hashlib
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress

from .errors import BadInput, LogUnavailable
from .forks import in_background
from .log.base import Batch, Log, Partition, Positions
from .log.sqlite import SqliteLog
from .outage import Outage, logger
from .outbox import events_lost
from .settings import Settings
from .topics import TOPICS, Message, message

_LEASE = "forwarder"
_LEASE_SECONDS = 3.0
_LOOK_FOR_LEFTOVERS = 2.0
_SCRUB_SECONDS = 30.0


def open_spool(settings: Settings) -> SqliteLog:
    """One for each destination, so that a change of settings never misdelivers an event."""
    destination = f"{settings.url} {settings.kafka.prefix}"
    return SqliteLog(settings, f"spool-{hashlib.sha256(destination.encode()).hexdigest()[:12]}")


class Spool:
    def __init__(self, settings: Settings, connect: Callable[[], Log], outage: Outage) -> None:
        self._settings = settings
        self._connect = connect
        self._outage = outage
        self._opened: SqliteLog | None = None
        self._due: Positions = {}
        self._wake = threading.Event()
        self._forwarded = threading.Condition()
        self._closed = False
        self._has_traces = False
        self._scrubbed = time.monotonic()

    def start(self) -> None:
        in_background("spool", self._run)

    def store(self, messages: Sequence[Message]) -> None:
        try:
            self._disk.append(messages)
            self._due = self._disk.ends(TOPICS)
        except LogUnavailable:
            # A full or read-only disk is no reason to stop, if nothing would be overtaken.
            if self._outage.error or not self._sent(self._due):
                raise
            self._connect().append(messages)
        self._wake.set()

    def flush(self, timeout: float) -> bool:
        """Waits until the broker has all that this process stored."""
        due = self._due
        with self._forwarded:
            return self._forwarded.wait_for(lambda: self._sent(due), timeout)

    def adopt(self) -> None:
        """Makes `flush` wait for every process's events."""
        self._due = self._disk.ends(TOPICS)
        self._wake.set()

    def scrub(self) -> None:
        self._disk.scrub()
        self._has_traces = False

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        if self._opened:
            self._opened.close()
            self._opened = None

    @property
    def _disk(self) -> SqliteLog:
        self._opened = self._opened or open_spool(self._settings)
        return self._opened

    def _sent(self, due: Positions) -> bool:
        if not due:
            return True
        starts = self._disk.starts(TOPICS)
        return all(starts[partition] >= offset for partition, offset in due.items())

    def _run(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                more = self._forward()
            except Exception as error:
                if not self._closed:
                    self._outage.failed(error)
                time.sleep(self._outage.pause)
                continue
            with self._forwarded:
                self._forwarded.notify_all()
            self._scrub_now_and_then()
            if not more:
                self._wake.wait(_LOOK_FOR_LEFTOVERS)

    def _forward(self) -> bool:
        """Returns whether there may be more to do."""
        log = self._connect()
        if self._closed:
            return False
        try:
            starts, ends = self._disk.starts(TOPICS), self._disk.ends(TOPICS)
        except LogUnavailable:
            return False  # `store` reports it, or does without the disk
        waiting = [partition for partition in ends if starts[partition] < ends[partition]]
        if not waiting:
            return False
        # The lease only saves work: two senders cause repeats, but each sends in order.
        if not self._disk.lease(_LEASE, _LEASE_SECONDS):
            time.sleep(0.002 if not self._outage.error else self._outage.pause)
            return True
        try:
            # Payloads go first, so that a reader finds them when it sees their event.
            for stage in (False, True):
                self._send(log, {p: ends[p] for p in waiting if bool(p.topic.events) is stage})
        finally:
            self._disk.release(_LEASE)
        return True

    def _send(self, log: Log, ends: dict[Partition, int]) -> None:
        while ends:
            messages: list[Message] = []
            sent = dict(ends)
            for partition, end in ends.items():
                if batch := self._disk.read(partition.topic, 0):
                    sent[partition] = min(end, batch.offsets[-1] + 1)
                    messages += _messages(batch)[: bisect_left(batch.offsets, end)]
            _append(log, messages)
            self._outage.over()
            self._disk.trim(sent)
            self._has_traces = True
            ends = {partition: end for partition, end in ends.items() if sent[partition] < end}
            if ends:
                self._disk.lease(_LEASE, _LEASE_SECONDS)

    def _scrub_now_and_then(self) -> None:
        """Text that has been sent on must not outlive its erasure here."""
        if self._has_traces and time.monotonic() > self._scrubbed + _SCRUB_SECONDS:
            self._scrubbed = time.monotonic()
            with suppress(LogUnavailable):
                self.scrub()


def _messages(batch: Batch) -> list[Message]:
    records = zip(batch.keys, batch.values, strict=True)
    return [Message(batch.partition.topic, key or b"", value) for key, value in records]


def _append(log: Log, messages: list[Message]) -> None:
    """Halves a refused batch until the record that the broker will never take stands alone."""
    try:
        log.append(messages)
    except BadInput as error:
        if len(messages) > 1:
            middle = len(messages) // 2
            _append(log, messages[:middle])
            _append(log, messages[middle:])
        else:
            logger.error("sickbay: dropping a record for %s: %s", messages[0].topic.name, error)
            log.append([message(events_lost(1, str(error)))])
