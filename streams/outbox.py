"""Events on their way from the caller to local disk."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence

from .errors import BadInput
from .events.base import Alert, Event
from .events.runs import PayloadRef, RunEvent
from .forks import in_background, unforked
from .outage import Outage, logger
from .payloads import Packer, Snapshot
from .settings.capture import CaptureSettings
from .topics import Message, message

MAX_EVENT_BYTES = 900_000
MAX_WAITING_BYTES = 64 << 20

_EVENT_BYTES = 1500  # what a model takes in memory, roughly
_BATCH_BYTES = 4 << 20
# Each write costs this process, the broker and a worker milliseconds of CPU, whatever its size.
_LINGER = 0.01


class Outbox:
    """Numbers events in the order of `put`, and stores them in that order. For one process."""

    def __init__(
        self, capture: CaptureSettings, store: Callable[[Sequence[Message]], None]
    ) -> None:
        self.id = uuid.uuid4().hex
        self.outage = Outage("Events wait in memory")
        self.overflowed = False
        """Whether a valid event has been dropped."""
        self._store = store
        self._packer = Packer(capture)
        self._queue: deque[tuple[Event | Message, dict[str, Snapshot], int]] = deque()
        self._queue_lock = threading.RLock()  # a signal handler may send
        self._waiting_bytes = 0
        self._lost: dict[str, int] = {}
        self._numbered = 0
        self._encoded: list[Message] = []
        self._store_lock = threading.RLock()
        self._wake = threading.Event()
        self._started = False
        self._closed = False

    def put(self, event: Event | Message, payloads: dict[str, Snapshot]) -> None:
        size = _EVENT_BYTES + sum(map(len, payloads.values()))
        if type(event) is Message:
            size += len(event.value or b"")
        # A caller who outruns a working disk helps to write, and so loses nothing.
        if self._waiting_bytes > MAX_WAITING_BYTES and (self.outage.error or not self.drain()):
            self.overflowed = True
            self._lose(event, "the disk cannot be written and memory is full")
            return
        with self._queue_lock:
            self._queue.append((event, payloads, size))
            self._waiting_bytes += size
        if self._closed or not self._wake.is_set():
            self._wake_writer()

    def drain(self) -> bool:
        """Stores all that was put before, in the calling thread. False if the disk refused."""
        with unforked(), self._store_lock:
            due = len(self._queue)
            try:
                while due > 0 or self._encoded or self._lost:
                    if not self._encoded:
                        due -= self._encode_some()
                    self._store(self._encoded)
                    self._encoded = []
            except Exception as error:
                self.outage.failed(error)
                return False
            self.outage.over()
            return True

    def close(self) -> None:
        """Later events are stored by their caller."""
        self._closed = True
        self._wake.set()
        if not self.drain():
            logger.error("sickbay: events are lost at exit: %s", self.outage.error)

    def _wake_writer(self) -> None:
        with self._queue_lock:
            if not (self._started or self._closed):
                self._started = True
                self._closed = not in_background("outbox", self._write)
        if self._closed:
            self.drain()
        else:
            self._wake.set()

    def _write(self) -> None:
        while not self._closed and self._wake.wait():
            time.sleep(self.outage.pause if self.outage.error else _LINGER)
            self._wake.clear()
            if not (self._closed or self.drain()):
                self._wake.set()

    def _encode_some(self) -> int:
        count = taken = 0
        while self._queue and taken < _BATCH_BYTES:
            event, payloads, size = self._queue.popleft()
            count, taken = count + 1, taken + size
            try:
                self._encoded += self._encode(event, payloads)
            except Exception as error:
                self._lose(event, str(error) if isinstance(error, BadInput) else repr(error)[:200])
        with self._queue_lock:
            self._waiting_bytes -= taken
            lost, self._lost = self._lost, {}
        for reason, number in lost.items():
            self._encoded += self._encode(events_lost(number, reason), {})
        return count

    def _encode(self, event: Event | Message, payloads: dict[str, Snapshot]) -> list[Message]:
        if isinstance(event, Message):
            return [event]
        messages: list[Message] = []
        update: dict[str, object] = {}
        if payloads:
            if not isinstance(event, RunEvent):
                raise BadInput("only the events of a run can carry payloads")
            refs: dict[str, PayloadRef] = dict(event.payloads or {})
            for name, payload in payloads.items():
                refs[name], chunks = self._packer.pack(payload)
                messages += chunks
            update["payloads"] = refs
        if event.client is None:
            update["client"], update["seq"] = self.id, self._numbered
        record = message(event.model_copy(update=update))
        if len(record.value or b"") > MAX_EVENT_BYTES:
            raise BadInput(f"an event may have {MAX_EVENT_BYTES} bytes; send its text as a payload")
        self._numbered += event.client is None
        return [*messages, record]

    def _lose(self, event: Event | Message, reason: str) -> None:
        with self._queue_lock:
            first = reason not in self._lost
            self._lost[reason] = self._lost.get(reason, 0) + 1
        if first:
            logger.error("sickbay: dropping a %s event: %s", type(event).__name__, reason)


def events_lost(count: int, reason: str) -> Alert:
    text = f"A client dropped {count} of its events: {reason}".encode(errors="replace").decode()
    return Alert(group="sickbay", id=uuid.uuid4().hex, kind="events_lost", message=text)
