"""The health fold: reviews, overrides and settings in; routes, alerts and dead letters out."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Literal

from ...detectors.compiler import compiling_aside
from ...detectors.machine import Detector
from .. import columns
from ..errors import SickbayError
from ..events.health import Echo, Override, Review, Route, SettingsApplied, SettingsInForce
from ..fold import Checkpoint, Folded, Load, Logged, Rejected, dead_letter, misplaced
from ..forks import unforked
from ..log.base import Batch
from ..settings import Settings
from ..settings.health import GroupHealth
from ..signing import Keyring
from ..topics import DECISIONS, REVIEWS, ROUTING, Message, message
from . import announce, storage
from .authority import Authority, digest
from .catalog import catalog
from .monitor import Monitor, warm_up
from .scores import NO_SCORES, Scores, by_group


class HealthProcessor:
    name = "health"
    topic = REVIEWS

    def __init__(self, settings: Settings, *, monitor: bool) -> None:
        self._settings = settings
        self._imposes = monitor
        self._catalog = catalog(settings.detectors)
        self._keyring = Keyring(settings)
        self._own_settings = lru_cache(None)(self._resolve)
        if monitor:
            columns.warm_up(REVIEWS)
            for group in ("", *settings.groups):
                warm_up(settings.group_health(group), self._catalog)

    def fold(self, batch: Batch, load: Load) -> Folded:
        with compiling_aside(_on_a_thread):
            return self._fold(batch, load)

    def _fold(self, batch: Batch, load: Load) -> Folded:
        tables, rejected = columns.decode_columns(batch)
        scores = dict(by_group(tables.pop(Review))) if Review in tables else {}
        controls: dict[str, list[Logged]] = defaultdict(list)
        others = (columns.events(table, model) for model, table in tables.items())
        for control in sorted(chain.from_iterable(others)):
            controls[control.event.group].append(control)

        folded = Folded(messages=[dead_letter(batch.partition, record) for record in rejected])
        for name in scores | controls:
            own_scores, own_controls = scores.get(name, NO_SCORES), controls.get(name, [])
            if reason := misplaced(name, batch):
                offsets = [*own_scores.envelopes["offset"].tolist(), *(c[0] for c in own_controls)]
                refused = [Rejected(offset, reason) for offset in offsets]
            else:
                refused = self._fold_group(name, load(name), own_scores, own_controls, folded)
            folded.messages += [dead_letter(batch.partition, record, name) for record in refused]
        return folded

    def _fold_group(
        self,
        name: str,
        checkpoint: Checkpoint | None,
        scores: Scores,
        controls: list[Logged],
        folded: Folded,
    ) -> list[Rejected]:
        if checkpoint:
            _, scores = scores.split(checkpoint.offset + 1)
            controls = [control for control in controls if control.offset > checkpoint.offset]
        offsets = [control.offset for control in controls]
        if len(scores):
            offsets += [int(scores.envelopes[row]["offset"]) for row in (0, -1)]
        if not offsets:
            return []

        turn = _Turn(name, checkpoint, min(offsets), self._catalog, folded.messages)
        if self._imposes:
            own, own_digest = self._own_settings(name if name in self._settings.groups else "")
            if turn.authority.is_news("monitor", own_digest):
                turn.configure(own, "monitor", min(offsets))
        for item in interleave(scores, controls):
            if isinstance(item, Scores):
                turn.read(item)
            else:
                turn.obey(item, self._keyring)
        state = storage.dump(turn.monitor, turn.authority)
        folded.checkpoints[name] = Checkpoint(max(offsets), state)
        return turn.rejected

    def _resolve(self, group: str) -> tuple[GroupHealth, str]:
        settings = self._settings.group_health(group)
        return settings, digest(settings)


def _on_a_thread(compilation: Callable[[], None]) -> None:
    def compile_unforked() -> None:
        with unforked():
            compilation()

    # No daemon, as exiting in the middle of LLVM can crash. An exiting process refuses to start it.
    with suppress(RuntimeError):
        threading.Thread(target=compile_unforked, name="sickbay-compiler", daemon=False).start()


def interleave(scores: Scores, controls: Sequence[Logged]) -> Iterator[Scores | Logged]:
    """Runs of scores and single controls, in log order. At one offset, the control is first."""
    for control in controls:
        before, scores = scores.split(control.offset)
        if len(before):
            yield before
        yield control
    if len(scores):
        yield scores


class _Turn:
    """One group's share of one batch."""

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint | None,
        offset: int,
        catalog: Mapping[str, Detector],
        messages: list[Message],
    ) -> None:
        self._name, self._catalog, self._messages = name, catalog, messages
        self.rejected: list[Rejected] = []
        if checkpoint:
            self.monitor, self.authority, is_new = storage.load(checkpoint.state, catalog)
        else:
            self.monitor, self.authority = Monitor.start(GroupHealth(), catalog), Authority()
            is_new = True
        if is_new:
            self.configure(self.monitor.settings, "default", offset)

    def read(self, scores: Scores) -> None:
        self.rejected += self.monitor.admit(scores)
        for decision in self.monitor.decide(scores):
            row = decision["row"]
            offset, task = int(scores.envelopes[row]["offset"]), scores.field("task", row)
            self._publish(announce.route(self._name, self.monitor, decision, offset, task))

    def obey(self, control: Logged, keyring: Keyring) -> None:
        offset, _, event = control
        if not isinstance(event, Override | SettingsApplied):
            self._messages.append(message(Echo(group=self._name, id=event.id)))
        elif self.authority.is_copy(event):
            return
        elif reason := self.authority.objection(event, keyring):
            self.rejected.append(Rejected(offset, reason))
        else:
            try:
                self._apply(event, offset)
            except SickbayError as error:
                self.rejected.append(Rejected(offset, str(error)))

    def configure(
        self,
        settings: GroupHealth,
        source: Literal["default", "monitor", "agent", "operator"],
        offset: int,
    ) -> None:
        self.monitor.configure(settings, self._catalog)
        in_force = SettingsInForce(
            id=announce.event_id("settings", self._name, source, offset, settings.as_json),
            group=self._name,
            source=source,
            source_offset=offset,
            settings=settings,
            detector_version=self.monitor.detector.version,
        )
        self._messages.append(message(in_force))

    def _apply(self, event: Override | SettingsApplied, offset: int) -> None:
        if isinstance(event, Override):
            (decision,) = self.monitor.override(event.agent, event.action)
            self._publish(announce.route(self._name, self.monitor, decision, offset, None, event))
        elif event.source == "operator" or self.authority.is_news("agent", digest(event.settings)):
            self.configure(event.settings, event.source, offset)

    def _publish(self, route: Route) -> None:
        current = ROUTING.message(route)
        self._messages.append(current)
        if route.state != route.previous:
            self._messages.append(Message(DECISIONS, self._name.encode(), current.value))
        if alert := announce.alert(route):
            self._messages.append(message(alert))
