"""A process's connection to the log."""

import atexit
import importlib
import multiprocessing.util
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from .embedded import BackgroundFolds
from .errors import LogUnavailable
from .events.base import Event
from .fold import Logged
from .forks import ForkAware, unforked
from .log import Log, open_log
from .log.sqlite import SqliteLog
from .outage import Outage, logger
from .outbox import Outbox
from .payloads import snapshot
from .settings import Settings
from .spool import Spool
from .subscription import Subscription
from .topics import Message, Topic

EXIT_SECONDS = 5.0

Payloads = Mapping[str, object] | None


class Client(ForkAware):
    """Safe across threads and forks. It touches nothing until it is used, and closes at exit."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._capture = settings.capture.payloads
        self._subscriptions: list[Subscription] = []
        self._outage = Outage("Agents keep their last routes, and events wait until it is back")
        self._last_words: dict[Callable[[], None], None] = {}
        self._inherited: list[Log | None] = []
        self._closed = False
        if settings.url:
            # Not left to the first use: that may be at exit, when asyncio can no longer load.
            importlib.import_module(".log.kafka", __package__)
            importlib.import_module("concurrent.futures.thread")
        self._reset()
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._connecting = threading.Lock()
        self._log: Log | None = None
        self._folds: BackgroundFolds | None = None
        self._spool = (
            Spool(self.settings, self._connect, self._outage) if self.settings.url else None
        )
        self._outbox = Outbox(self.settings.capture, self._store)
        self._started = False
        self._closes_at_exit = False

    @property
    def id(self) -> str:
        """What this client's events carry as `client`. A forked child has its own."""
        return self._outbox.id

    @property
    def log(self) -> Log:
        """Connects if need be, and so may block or raise `LogUnavailable`."""
        self._start()
        return self._connect()

    def send(self, event: Event, payloads: Payloads = None) -> None:
        """Queues the event. The payloads are copied now, so the caller may go on to change them."""
        if not self._closes_at_exit:
            self._close_at_exit()
        given = payloads.items() if payloads and self._capture else ()
        self._outbox.put(event, {name: snapshot(value) for name, value in given})

    def send_message(self, record: Message) -> None:
        """Queues a record that is no event, in order with the events."""
        self._close_at_exit()
        self._outbox.put(record, {})

    def record(self, event: Event, payloads: Payloads = None) -> bool:
        """Like `send`, but on local disk when it returns. False if it waits in memory instead."""
        self.send(event, payloads)
        return self._outbox.drain()

    def flush(self, timeout: float = 10.0) -> None:
        """Returns once the log has all that was sent. After a timeout, it is still queued."""
        deadline = time.monotonic() + timeout
        while not self._outbox.drain():
            if time.monotonic() + self._outbox.outage.pause > deadline:
                raise LogUnavailable(str(self._outbox.outage.error))
            time.sleep(self._outbox.outage.pause)
        if self._outbox.overflowed:
            self._outbox.overflowed = False
            raise LogUnavailable(f"events were dropped while {self.settings.data_dir} was unusable")
        if self._spool and not self._spool.flush(deadline - time.monotonic()):
            silence = f"{self.settings.url} did not answer in {timeout:g} s; check that it is up"
            raise LogUnavailable(str(self._outage.error or silence))

    def flush_machine(self, timeout: float = 60.0) -> None:
        """Like `flush`, with what other processes have left on this disk, and no trace of it."""
        self._start()
        if self._spool:
            self._spool.adopt()
        self.flush(timeout)
        if self._spool:
            self._spool.scrub()

    def follow(self, topic: Topic, on_events: Callable[[list[Logged]], None]) -> Subscription:
        subscription = Subscription(topic, on_events, self._connect, self._outage)
        with self._lock:
            self._subscriptions = [*(s for s in self._subscriptions if not s.closed), subscription]
        self._start()
        subscription.start()
        return subscription

    def before_close(self, callback: Callable[[], None]) -> None:
        """Has it called once at the start of `close`, while the client still works."""
        self._last_words[callback] = None
        self._close_at_exit()

    def close(self) -> None:
        """Embedded, all is then decided. What Kafka does not take in time waits on local disk."""
        while self._last_words:
            try:
                self._last_words.popitem()[0]()
            except Exception:
                logger.exception("sickbay: work that was due before closing failed")
        with self._lock:
            if self._closed:
                return
            self._closed = True
        self._outbox.close()
        if self._spool:
            self._close_spool(self._spool)
        if self._folds:
            self._folds.close()
        for subscription in self._subscriptions:
            subscription.close()
        if self._log:
            self._log.close()
            self._log = None
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def after_fork_in_child(self) -> None:
        # The parent sends what it had queued. Its sockets must not be closed by the collector.
        self._inherited.append(self._log)
        self._reset()
        for subscription in self._subscriptions:
            subscription.start()

    def _start(self) -> None:
        if self._started:
            return
        self._close_at_exit()
        with self._lock:
            if self._spool and not self._started:
                self._spool.start()
            self._started = True

    def _close_at_exit(self) -> None:
        with self._lock:
            if not (self._closes_at_exit or self._closed):
                atexit.register(self.close)
                # The children of multiprocessing skip atexit.
                if multiprocessing.parent_process():
                    multiprocessing.util.Finalize(None, self.close, exitpriority=0)
            self._closes_at_exit = True

    def _connect(self) -> Log:
        if self._log:
            return self._log
        if self.settings.url:
            with self._connecting:
                if not self._log:
                    self._log = open_log(self.settings)
                    self._outage.over()
                return self._log
        with unforked(), self._connecting:
            if not self._log:
                self._log = SqliteLog(self.settings)
                self._folds = BackgroundFolds(self.settings, self._log)
                if not self._closed:
                    self._folds.start()
            return self._log

    def _store(self, messages: Sequence[Message]) -> None:
        self._start()
        if self._spool:
            self._spool.store(messages)
        else:
            self._connect().append(messages)

    def _close_spool(self, spool: Spool) -> None:
        with suppress(LogUnavailable):
            if not spool.flush(0 if self._outage.error else EXIT_SECONDS):
                logger.warning(
                    "sickbay: events wait in %s; the next sickbay process there will send them",
                    self.settings.data_dir,
                )
        spool.close()
