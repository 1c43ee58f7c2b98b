"""Keeps fresh what every page shows, so that a page costs little and outlasts an outage."""

import threading
import time

from ..replay.store import Store
from ..streams.brakes.desk import Desk
from ..streams.client import Client
from ..streams.events.brakes import Kill
from ..streams.log import Positions
from ..streams.outage import Outage
from ..streams.processors import processors
from ..streams.status import lag
from .recent import RecentHistory

PAUSE_SECONDS = 1.0
STALL_SECONDS = 30.0


class Watch:
    """Its attributes are replaced whole, so that a reader needs no lock."""

    def __init__(self, client: Client, store: Store, desk: Desk) -> None:
        self.history = RecentHistory()
        self.kills: list[Kill] = []
        self.waiting = 0
        """How many cases need a person."""
        self.ready = threading.Event()
        self._client, self._store, self._desk = client, store, desk
        self._processors = processors(client.settings, monitor=False)
        self._outage = Outage("The console shows what it last knew")
        self._progress: list[Positions] = []
        self._advanced = time.monotonic()
        self._stalled = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sickbay-watch", daemon=True)
        self._thread.start()

    @property
    def trouble(self) -> str | None:
        """Why what is shown may be out of date. A wall must not stay green over a dead monitor."""
        if error := self._outage.error:
            return str(error)
        if self._stalled:
            return "events are waiting and no monitor is deciding them; start `sickbay up`"
        return None

    def lags(self) -> dict[str, int]:
        """For each consumer, how many records it has yet to read."""
        folds = {each.name: lag(self._client.log, each) for each in self._processors}
        return folds | {"materialiser": self._store.lag()}

    def look_at_desk(self) -> None:
        self.kills = self._desk.kills()
        self.waiting = sum(case.needs_person for case in self._desk.cases(only_open=True))

    def close(self) -> None:
        self._stop.set()
        self._thread.join(10)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self.look_at_desk()
                self._look_at_monitor()
                with self._store.snapshot() as db:
                    self.history.refresh(db)
                self._outage.over()
            except Exception as error:
                self._outage.failed(error)
            self.ready.set()
            self._stop.wait(PAUSE_SECONDS)

    def _look_at_monitor(self) -> None:
        log = self._client.log
        progress = [log.progress(each.name, each.topic) for each in self._processors]
        if progress != self._progress or not any(lag(log, each) for each in self._processors):
            self._progress, self._advanced = progress, time.monotonic()
        self._stalled = time.monotonic() - self._advanced > STALL_SECONDS
