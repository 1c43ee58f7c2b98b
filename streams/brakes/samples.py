"""The queue of medium-impact calls that a person should look at afterwards."""

import threading

from ..events.brakes import Sampled, SampleReviewed
from ..log import Log
from ..settings import Settings
from ..signing import Keyring
from ..topics import SAMPLES
from .tail import Tail

MAX_WAITING = 10_000


class SampleQueue:
    """Past `MAX_WAITING`, the oldest leave the queue. They stay in the log."""

    def __init__(self, settings: Settings) -> None:
        self._objection = Keyring(settings).objection
        self._tail = Tail(SAMPLES)
        self._lock = threading.Lock()
        self._waiting: dict[str, Sampled] = {}

    def waiting(self, log: Log) -> list[Sampled]:
        with self._lock:
            for _, _, event in self._tail.read(log):
                if isinstance(event, Sampled):
                    self._waiting.setdefault(event.call, event)
                    if len(self._waiting) > MAX_WAITING:
                        del self._waiting[next(iter(self._waiting))]
                elif isinstance(event, SampleReviewed) and not self._objection(event):
                    self._waiting.pop(event.call, None)
            return list(self._waiting.values())
