"""People at a desk, a clock that can be put forward, and records as a log would hand them over."""

import time

import pytest

from sickbay.streams.brakes.desk import Desk
from sickbay.streams.brakes.people import Person
from sickbay.streams.fold import Checkpoint
from sickbay.streams.log import Batch, Partition
from sickbay.streams.topics import GUARDS
from support.logs import until


def person(name, role):
    return Person(name=name, role=role, rights={"view", "approve", "operate"})


FINANCE = person("finance-1", "finance")
FINANCE_TOO = person("finance-2", "finance")
SECURITY = person("security-1", "security")


@pytest.fixture
def desk(bay):
    return Desk(bay.client)


def waiting(desk, count=1):
    """The newest case that needs a person, once there are that many."""
    return until(lambda: [case for case in desk.cases() if case.needs_person][count - 1 :])[-1]


def stops(bay):
    return [
        (stop.reason, stop.enforced) for stop in bay.events(GUARDS) if stop.type == "guard_stop"
    ]


class Clock:
    """Moves this process's clock, and so the embedded log's."""

    def __init__(self, monkeypatch):
        self.ahead = 0
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + self.ahead)
        monkeypatch.setattr(time, "time_ns", lambda: int(time.time() * 1e9))


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


class Folding:
    """Feeds a processor one record at a time, through its stored state."""

    def __init__(self, processor):
        self.processor = processor
        self.state: dict[str, Checkpoint] = {}
        self.offset = 0

    def __call__(self, event, seconds=0, offset=None):
        offset = self.offset if offset is None else offset
        self.offset = max(self.offset, offset + 1)
        value = event if isinstance(event, bytes) else event.encode()
        partition = Partition(self.processor.topic, 0)
        batch = Batch(partition, 1, [offset], [round(seconds * 1000)], [None], [value])
        folded = self.processor.fold(batch, self.state.get)
        self.state |= folded.checkpoints
        return [message.topic.decode(message.value) for message in folded.messages]
