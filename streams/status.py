"""How things stand, read from the log alone, so that it is known when all else is down."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .events.base import DeadLetter, Event
from .events.health import Route
from .fold import Logged, Processor, decode
from .log import Log
from .log.scan import scan
from .topics import DEAD_LETTERS, ROUTING, Topic


class Status(NamedTuple):
    routes: list[Route]
    """Agents that are out of service come first."""
    lag: dict[str, int]
    dead_letters: list[DeadLetter]


def status(log: Log, processors: Sequence[Processor]) -> Status:
    routes = [event for event in _events(log, ROUTING) if isinstance(event, Route)]
    latest = {route.key: route for route in sorted(routes, key=lambda route: route.revision)}
    letters = {e.id: e for e in _events(log, DEAD_LETTERS) if isinstance(e, DeadLetter)}
    return Status(
        sorted(latest.values(), key=lambda r: (r.serving, r.state == "NORMAL", r.group, r.agent)),
        {processor.name: lag(log, processor) for processor in processors},
        list(letters.values()),
    )


def lag(log: Log, processor: Processor) -> int:
    """Records not known to be folded. On Kafka this includes those since the last checkpoint."""
    done = log.progress(processor.name, processor.topic)
    starts, ends = log.starts([processor.topic]), log.ends([processor.topic])
    return sum(max(0, end - max(done.get(p, 0), starts[p])) for p, end in ends.items())


def _events(log: Log, topic: Topic) -> Iterator[Event]:
    for batch in scan(log, log.ends([topic])):
        yield from (record.event for record in decode(batch) if isinstance(record, Logged))
