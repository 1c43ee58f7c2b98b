"""Keeps each agent's newest route last on the routing topic.

A worker that wakes after losing its partitions may still write an old route. Readers ignore it,
but compaction would keep it and drop the newer one. So the newer one is written again.
"""

import threading
import time
from contextlib import closing

from ..errors import LogUnavailable
from ..events.health import Route
from ..fold import Logged, decode
from ..log import Batch, open_log
from ..outage import Outage
from ..settings import Settings
from ..topics import ROUTING, Message


class Mender:
    def __init__(self) -> None:
        self._newest: dict[bytes, tuple[int, bytes | None]] = {}
        self._buried: set[bytes] = set()

    def read(self, batch: Batch) -> None:
        for key, value, record in zip(batch.keys, batch.values, decode(batch), strict=True):
            if key and isinstance(record, Logged) and isinstance(route := record.event, Route):
                if route.revision < self._newest.get(key, (0, None))[0]:
                    self._buried.add(key)
                else:
                    self._newest[key] = route.revision, value
                    self._buried.discard(key)

    def repairs(self) -> list[Message]:
        return [Message(ROUTING, key, self._newest[key][1]) for key in self._buried]


def run(settings: Settings, stop: threading.Event) -> None:
    mender = Mender()
    outage = Outage("Decisions wait until it is back")
    with closing(open_log(settings)) as log, closing(log.reader([ROUTING])) as reader:
        while not stop.wait(1):
            try:
                # Repairs wait for a pause, as a worker that repeats itself ends on the newest.
                deadline = time.monotonic() + 30
                while time.monotonic() < deadline and (batches := reader.poll(0.3)):
                    for batch in batches:
                        mender.read(batch)
                    if stop.is_set():
                        return
                log.append(mender.repairs())
                outage.over()
            except LogUnavailable as error:
                outage.failed(error)
