"""Drives the health fold by hand, with no log behind it."""

from sickbay.streams.events.health import Override, Review, Route, SettingsApplied
from sickbay.streams.health.processor import HealthProcessor
from sickbay.streams.log.base import Batch, Partition
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring
from sickbay.streams.topics import ALERTS, DEAD_LETTERS, DECISIONS, REVIEWS, ROUTING


class HealthFold:
    def __init__(self, *, monitor=False, **settings):
        self.settings = load_settings(**settings)
        self.keyring = Keyring(self.settings)
        self.processor = HealthProcessor(self.settings, monitor=monitor)
        self.checkpoints = {}
        self.messages = []
        self.offset = 0
        if not monitor:
            self.apply(self.settings, source="agent")

    def apply(self, settings, source="operator"):
        event = SettingsApplied(
            group="g", by="ada", source=source, settings=settings.group_health("g")
        )
        return self.feed(self.keyring.sign(event))

    def override(self, action, agent="a"):
        event = Override(group="g", by="ada", agent=agent, action=action)
        return self.feed(self.keyring.sign(event))

    def feed(self, *records, partition=0, partitions=1):
        values = [record if isinstance(record, bytes) else record.encode() for record in records]
        offsets = range(self.offset, self.offset + len(values))
        self.offset += len(values)
        zeros, keys = [0] * len(values), [b"g"] * len(values)
        batch = Batch(Partition(REVIEWS, partition), partitions, offsets, zeros, keys, values)
        folded = self.processor.fold(batch, self.checkpoints.get)
        self.checkpoints |= folded.checkpoints
        self.messages += folded.messages
        return self

    def score(self, *scores, agent="a", **fields):
        return self.feed(*(Review(group="g", agent=agent, score=s, **fields) for s in scores))

    def events(self, topic):
        return [topic.decode(m.value) for m in self.messages if m.topic is topic]

    @property
    def decisions(self):
        return [event for event in self.events(DECISIONS) if isinstance(event, Route)]

    @property
    def alerts(self):
        return self.events(ALERTS)

    @property
    def dead_letters(self):
        return self.events(DEAD_LETTERS)

    def states(self, agent="a"):
        return [route.state for route in self.decisions if route.agent == agent]

    def route(self, agent="a"):
        return [e for e in self.events(ROUTING) if getattr(e, "agent", None) == agent][-1]
