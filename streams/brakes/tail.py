"""Reading on demand, for decisions that must see everything the log holds at this moment."""

import time
import uuid
from collections.abc import Collection
from contextlib import closing

from ..errors import LogUnavailable
from ..events.base import Event
from ..fold import Logged, decode
from ..log import Batch, Log, Positions
from ..log.scan import scan
from ..topics import REPLIES, Topic, message


class MonitorDown(LogUnavailable):
    """The log took the question, and nothing answered it."""


def events(found: Collection[Batch]) -> list[Logged]:
    return [logged for batch in found for logged in decode(batch) if isinstance(logged, Logged)]


class Tail:
    """A place in a topic. Its owner keeps other threads out."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._positions: Positions = {}

    def read(self, log: Log) -> list[Logged]:
        """Each valid record once, up to the present end at least. After an error, none is lost."""
        ends = log.ends([self._topic])
        found = list(scan(log, ends, self._positions))
        positions = {p: max(end, self._positions.get(p, 0)) for p, end in ends.items()}
        for batch in found:
            positions[batch.partition] = max(positions[batch.partition], batch.offsets[-1] + 1)
        self._positions = positions
        return events(found)


def ask(log: Log, question: Event, timeout: float) -> Event:
    """The monitor's reply to the question."""
    question = question.model_copy(update={"id": uuid.uuid4().hex})
    deadline = time.monotonic() + timeout
    with closing(log.reader([REPLIES], log.ends([REPLIES]))) as reader:
        log.append([message(question)])
        while (left := deadline - time.monotonic()) > 0:
            for logged in events(reader.poll(min(left, 0.2))):
                if logged.event.id == question.id:
                    return logged.event
    raise MonitorDown(
        f"the monitor did not answer within {timeout:g} s; start it with `sickbay up`"
    )
