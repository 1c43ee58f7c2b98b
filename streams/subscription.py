"""Follows one topic from its beginning, through outages and forks."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from .fold import Logged, decode
from .forks import in_background, unforked
from .log.base import Log, Partition
from .outage import Outage, logger
from .topics import Topic


class Subscription:
    """Calls `on_events` on a thread of its own. Records that are not valid events are skipped."""

    def __init__(
        self,
        topic: Topic,
        on_events: Callable[[list[Logged]], None],
        connect: Callable[[], Log],
        outage: Outage,
    ) -> None:
        self._topic = topic
        self._on_events = on_events
        self._connect = connect
        self._outage = outage
        self._positions: dict[Partition, int] = {}
        self.closed = False
        self.caught_up = threading.Event()
        """Set once all that was in the log at the start has been delivered."""

    def start(self) -> None:
        """Also in a forked child, where it goes on from its parent's position."""
        if not self.closed:
            in_background("follow", self._run)

    def close(self) -> None:
        """No call begins after this."""
        self.closed = True

    def _run(self) -> None:
        while not self.closed:
            try:
                self._follow(self._connect())
            except Exception as error:
                if not self.closed:
                    self._outage.failed(error)
                    time.sleep(self._outage.pause)

    def _follow(self, log: Log) -> None:
        starts, ends = log.starts([self._topic]), log.ends([self._topic])
        self._outage.over()
        with closing(log.reader([self._topic], dict(self._positions))) as reader:
            while not self.closed:
                if not self.caught_up.is_set():
                    at = reader.positions
                    if all(max(at.get(p, 0), starts[p]) >= end for p, end in ends.items()):
                        self.caught_up.set()
                for batch in reader.poll(1.0):
                    with unforked():
                        self._deliver([item for item in decode(batch) if isinstance(item, Logged)])
                        self._positions[batch.partition] = batch.offsets[-1] + 1

    def _deliver(self, events: list[Logged]) -> None:
        try:
            if events and not self.closed:
                self._on_events(events)
        except Exception:
            logger.exception("sickbay: a follower of %s failed", self._topic.name)
