"""Sends each alert to each destination: once, or again if a sender dies before it can say so."""

import math
import threading
import time
from contextlib import closing

from ..brakes.keyed import moment
from ..errors import LogUnavailable
from ..events.base import Alert
from ..events.deliveries import Delivered
from ..fold import Logged, decode
from ..log import Log, open_log
from ..log.scan import scan
from ..outage import Outage, logger
from ..redaction import Redactor
from ..repeats import Seen
from ..settings import Settings
from ..topics import ALERTS
from .destinations import Destination, NotDelivered, destinations
from .turns import Turns

BURST = 5
"""Messages that may go at once after a quiet spell."""
FIRST_RETRY_SECONDS = 1.0

_PER_MESSAGE = 200
_MESSAGE_CHARACTERS = 2000
_LOOK_BACK = 1000
_LONGEST_BACKOFF = 300
_LONGEST_WAIT = 3600
_WAIT_FOR_TURN = 0.25


def run(settings: Settings, stop: threading.Event) -> None:
    """A service of `sickbay up`. Several may run."""
    if settings.alerts.has_destination:
        with closing(open_log(settings)) as log:
            Sender(settings, log).serve(stop)


class Sender:
    def __init__(self, settings: Settings, log: Log) -> None:
        self._settings = settings.alerts
        self._log = log
        self._turns = Turns(log)
        self._redactor = Redactor(settings.capture.secret_keys)
        self._destinations = destinations(settings.alerts, settings.console.address)
        self._outages = {to.name: Outage("Alerts will be sent later") for to in self._destinations}
        self._interval = 60 / settings.alerts.messages_per_minute
        self._lock = threading.Lock()

    def serve(self, stop: threading.Event) -> None:
        outage = Outage("Alerts wait in the log")
        while not stop.is_set():
            try:
                with closing(self._log.reader([ALERTS], self._log.ends([ALERTS]))) as reader:
                    due = 0.0
                    while not stop.is_set():
                        if time.monotonic() >= due:
                            due = self.deliver() + time.monotonic()
                            outage.over()
                        if reader.poll(max(0, min(1, due - time.monotonic()))):
                            due = 0
            except LogUnavailable as error:
                if not stop.is_set():
                    outage.failed(error)
                    stop.wait(outage.pause)

    def finish(self, seconds: float) -> None:
        """Sends what can be sent in that time. The rest is left to the next sender."""
        deadline = time.monotonic() + seconds
        while (wait := self.deliver()) < deadline - time.monotonic():
            time.sleep(wait)
        if wait < math.inf:
            logger.warning("sickbay: alerts wait in the log for the next sickbay process")

    def deliver(self) -> float:
        """At most one message to each destination. Returns the seconds until more is due."""
        with self._lock:
            progress = self._turns.refresh()
            waits = {to.name: self._wait(progress.get(to.name)) for to in self._destinations}
            if min(waits.values()) > 0:
                return min(waits.values())
            if not self._turns.take():
                return _WAIT_FOR_TURN
            for to in self._destinations:
                if waits[to.name] == 0:
                    progress[to.name] = self._send(to, progress.get(to.name, Delivered()))
            self._turns.hand_back(progress)
            return min(self._wait(progress.get(to.name)) for to in self._destinations)

    def _wait(self, done: Delivered | None) -> float:
        done = done or Delivered()
        ends = self._log.ends([ALERTS])
        if all(done.offsets.get(str(at.number), 0) >= end for at, end in ends.items()):
            return math.inf
        wait = max(done.retry_at, done.paid_until - (BURST - 1) * self._interval) - time.time()
        # No sender asks for a longer wait, unless its clock is wrong.
        return wait if 0 < wait <= max(_LONGEST_WAIT, self._interval) else 0

    def _send(self, to: Destination, done: Delivered) -> Delivered:
        alerts, offsets = self._next(done.offsets)
        if not alerts:
            return Delivered(offsets=offsets, paid_until=done.paid_until)
        try:
            to.post(alerts)
            self._outages[to.name].over()
        except NotDelivered as error:
            if not error.for_good:
                self._outages[to.name].failed(error)
                backoff = min(FIRST_RETRY_SECONDS * 2 ** min(done.failures, 20), _LONGEST_BACKOFF)
                retry_at = time.time() + min(max(backoff, error.retry_after), _LONGEST_WAIT)
                return done.model_copy(update={"retry_at": retry_at, "failures": done.failures + 1})
            logger.error("sickbay: %s, so %d alerts stay in the log only", error, len(alerts))
        now = time.time()
        paid_until = min(max(done.paid_until, now), now + BURST * self._interval) + self._interval
        return Delivered(offsets=offsets, paid_until=paid_until)

    def _next(self, sent: dict[str, int]) -> tuple[list[Alert], dict[str, int]]:
        """The alerts for one message, and the offsets after them."""
        starts, ends = self._log.starts([ALERTS]), self._log.ends([ALERTS])
        offsets = {str(at.number): max(sent.get(str(at.number), 0), starts[at]) for at in starts}
        # Alerts that were sent already are read again, to recognise their repeats.
        again = {at: max(offsets[str(at.number)] - _LOOK_BACK, starts[at]) for at in starts}
        seen = {at: Seen() for at in starts}
        oldest = (time.time() - self._settings.max_age_hours * 3600) * 1000
        alerts: list[Alert] = []
        for batch in scan(self._log, ends, again):
            place = str(batch.partition.number)
            for record in decode(batch):
                if len(alerts) == _PER_MESSAGE:
                    return alerts, offsets
                if (
                    isinstance(record, Logged)
                    and seen[batch.partition].is_new(record.event, _LOOK_BACK)
                    and record.offset >= offsets[place]
                    and record.appended >= oldest
                ):
                    alerts.append(self._outgoing(record, place))
                offsets[place] = max(offsets[place], record.offset + 1)
        return alerts, {str(at.number): max(offsets[str(at.number)], ends[at]) for at in ends}

    def _outgoing(self, record: Logged, place: str) -> Alert:
        alert = record.event
        assert isinstance(alert, Alert)
        return alert.model_copy(
            update={
                "id": alert.id or f"alerts:{place}:{record.offset}",
                "time": alert.time or moment(record.appended),
                "message": self._redactor.redact(alert.message)[:_MESSAGE_CHARACTERS],
            }
        )
