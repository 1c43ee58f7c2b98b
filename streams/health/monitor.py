"""One group's health, and the ways in which it changes. Live folds and replays both drive this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from ...detectors import machine
from ...detectors.limits import MAX_AGENTS, MAX_SIGNALS
from ...detectors.machine import Action, Detector
from ...detectors.records import ABSENT, AGENT, CHANNEL, POLICY, Group, Records
from ..errors import BadInput, BadSettings
from ..fold import Rejected
from ..settings.health import GroupHealth, HealthSettings
from .admission import ADDRESS, ADMIT, ADMITTED, CLIENT_MARKS, ID_MARKS, MARK, UNKNOWN_CHANNEL
from .scores import HASH, Scores, by_group, hash_text

_DECISIONS_AT_ONCE = 4096


@dataclass
class Monitor:
    """Decisions come back as `AGENT` records; `announce.py` turns them into events."""

    settings: GroupHealth
    detector: Detector
    group: Group
    agents: list[str] = field(default_factory=list[str])
    """Names, by seat."""
    signals: list[str] = field(default_factory=list[str])
    """Names, by channel."""
    addresses: Records = field(default_factory=lambda: np.zeros(0, ADDRESS))
    clients: Records = field(default_factory=lambda: np.zeros(0, MARK))
    ids: Records = field(default_factory=lambda: np.zeros(0, MARK))

    @classmethod
    def start(cls, settings: GroupHealth, catalog: Mapping[str, Detector]) -> "Monitor":
        detector = find_detector(settings, catalog)
        blank = (np.zeros(0, AGENT), np.zeros(0, POLICY), np.zeros(0, CHANNEL))
        return cls(settings, detector, Group(*blank, *blank_memory(detector, 0, 0)))

    def admit(self, scores: Scores) -> list[Rejected]:
        """Marks, in place, which scores are to be read. Call it once on each, before `decide`."""
        if not len(self.clients) and scores.envelopes["client"].max(initial=-1) >= 0:
            self.clients = np.zeros(CLIENT_MARKS, MARK)
        if not len(self.ids) and scores.envelopes["id"].max(initial=-1) >= 0:
            self.ids = np.zeros(ID_MARKS, MARK)
        admit = ADMIT.for_rows(len(scores))
        rejected: list[Rejected] = []
        row = 0
        while True:
            row, need = admit(
                self.addresses, self.clients, self.ids, scores.envelopes, scores.records, row
            )
            if need == ADMITTED:
                return rejected
            signal = scores.field("signal", row)
            reason = (
                self._open_channel(scores.field("agent", row), signal)
                if need == UNKNOWN_CHANNEL
                else self.settings.signal(signal).objection(signal, scores.field("score", row))
            )
            if reason:
                rejected.append(Rejected(int(scores.envelopes[row]["offset"]), reason))
                row += 1

    def decide(self, scores: Scores) -> Records:
        """Each decision's `row` is that of its score. This leaves the scores as they are."""
        decide = self.detector.loop.for_rows(len(scores))
        parts: list[Records] = []
        row = 0
        while not parts or row < len(scores):
            decisions = np.empty(min(len(scores), _DECISIONS_AT_ONCE), AGENT)
            row, made = decide(scores.records, row, decisions, tuple(self.group))
            parts.append(decisions[:made])
        if len(parts) == 1:
            return parts[0]
        # np.concatenate would copy field by field, which costs more than deciding.
        return np.frombuffer(bytearray().join(part.data for part in parts), AGENT)

    def override(self, agent: str, action: Action) -> Records:
        if agent not in self.agents and (reason := self._open_channel(agent, "score")):
            raise BadInput(reason)
        return machine.override(self.detector, self.group, self.agents.index(agent), action)

    def configure(self, settings: GroupHealth, catalog: Mapping[str, Detector]) -> None:
        """States and learned baselines stay. Evidence gathered under other settings is dropped."""
        before, detector = self.settings, find_detector(settings, catalog)
        self.settings = settings
        if detector is not self.detector:
            self.detector = detector
            memory = blank_memory(detector, len(self.agents), len(self.signals))
            self.group = Group(*self.group[:3], *memory)
            before = None
        for seat, agent in enumerate(self.agents):
            if before is None or settings.of(agent) != before.of(agent):
                self._set_policy(seat, settings.of(agent))
                detector.reset(self.group, seat)
                self.group.agents[seat]["news"] = True
        for channel, signal in enumerate(self.signals):
            self._set_scale(channel)
            if before and settings.signal(signal) != before.signal(signal):
                self.group.channel_memory[channel] = 0

    def under(self, settings: GroupHealth, catalog: Mapping[str, Detector]) -> "Monitor":
        """A new monitor with the same seats, so that scores admitted once serve a whole sweep."""
        twin = Monitor.start(settings, catalog)
        twin.follow(self)
        return twin

    def follow(self, admitter: "Monitor") -> None:
        """Takes on the seats and channels that another monitor has opened since the last call."""
        if len(self.signals) < len(admitter.signals):
            known = len(self.signals)
            self._extend(admitter.agents[len(self.agents) :], admitter.signals[known:])
            self.addresses = _grown(admitter.addresses, 0)
            self.group.channels[known:] = admitter.group.channels[known:]
            self.group.channels["epoch"][known:] = ABSENT

    def _open_channel(self, agent: str, signal: str) -> str | None:
        """Returns the reason, if there is no room."""
        if signal not in self.signals and len(set(self.signals)) == MAX_SIGNALS:
            return f"a group holds at most {MAX_SIGNALS} signals, and {signal!r} is one more"
        if agent not in self.agents and len(self.agents) == MAX_AGENTS:
            return f"a group holds at most {MAX_AGENTS} agents; put {agent!r} in another"
        self._extend([] if agent in self.agents else [agent], [signal])
        seat = self.agents.index(agent)
        self.group.channels[-1] = (seat, _hash(signal), signal == "score", ABSENT, 0)
        self.addresses = _grown(self.addresses, 1)
        self.addresses[-1] = (_hash(agent), _hash(signal), seat, 0, 0, 0)
        self._set_scale(-1)
        return None

    def _extend(self, agents: list[str], signals: list[str]) -> None:
        known, group = len(self.agents), self.group
        self.agents += agents
        self.signals += signals
        self.group = Group(
            agents=_grown(group.agents, len(agents)),
            policies=_grown(group.policies, len(agents)),
            channels=_grown(group.channels, len(signals)),
            memory=_grown(group.memory, len(agents)),
            channel_memory=_grown(group.channel_memory, len(signals)),
            group_memory=group.group_memory,
        )
        if agents:
            self.group.agents["seat"] = np.arange(len(self.agents))
            self._set_policy(slice(known, None), self.settings.health)
        for seat, agent in enumerate(agents, known):
            if agent in self.settings.agents:
                self._set_policy(seat, self.settings.agents[agent])

    def _set_policy(self, seats: int | slice, health: HealthSettings) -> None:
        self.group.policies[seats] = _policy(health, self.detector)
        self.group.agents["threshold"][seats] = health.threshold
        self.group.agents["settled"][seats] = True
        self.group.agents["trial"][seats] = False

    def _set_scale(self, channel: int) -> None:
        scale = self.settings.signal(self.signals[channel])
        address = self.addresses[channel]
        address["low"], address["high"], address["up"] = (
            scale.low,
            scale.high,
            scale.higher_is_better,
        )


def warm_up(settings: GroupHealth, catalog: Mapping[str, Detector]) -> None:
    """Compiles all that these settings need now, so that no live score waits for it."""
    monitor = Monitor.start(settings, catalog)
    for loop in (HASH, ADMIT, monitor.detector.loop):
        loop.insist()
    names = {name: [name] for name in ("group", "agent", "signal")}
    for _, scores in by_group(pa.Table.from_pydict(names)):
        monitor.admit(scores)
        monitor.decide(scores)


def find_detector(settings: GroupHealth, catalog: Mapping[str, Detector]) -> Detector:
    name = settings.health.detector
    if name not in catalog:
        raise BadSettings(f"no detector {name!r} here; list its file under [detectors]")
    for health in (settings.health, *settings.agents.values()):
        if unknown := health.options.keys() - catalog[name].options.keys():
            raise BadSettings(f"the detector {name!r} has no option {min(unknown)!r}")
    return catalog[name]


def blank_memory(
    detector: Detector, agents: int, channels: int
) -> tuple[Records, Records, Records]:
    return (
        np.zeros(agents, detector.memory),
        np.zeros(channels, detector.channel_memory),
        np.zeros(1, detector.group_memory),
    )


def _policy(health: HealthSettings, detector: Detector) -> tuple[Any, ...]:
    options = np.zeros(POLICY["options"].shape)
    options[: len(detector.options)] = list({**detector.options, **health.options}.values())
    fields = vars(health) | {"options": options}
    return tuple(fields[name] for name in POLICY.names or ())


_hash = lru_cache(4096)(hash_text)


def _grown(records: Records, more: int) -> Records:
    raw = bytearray(records.tobytes() + bytes(more * records.itemsize))
    return np.frombuffer(raw, records.dtype)
