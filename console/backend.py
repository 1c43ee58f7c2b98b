"""The parts of sickbay that the console calls, opened once and shared by all requests."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from ..replay.store import Store
from ..streams.brakes.desk import Desk
from ..streams.client import Client
from ..streams.errors import LogUnavailable
from ..streams.events.base import Event
from ..streams.events.health import Review, Route
from ..streams.routes import RoutingTable
from ..streams.settings import Settings
from ..streams.settings.health import GroupHealth
from ..streams.topics import message
from .otlp.lineage import Lineage
from .watch import Watch

_PATIENCE_SECONDS = 10


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        with ExitStack() as opened:
            self.client = opened.enter_context(Client(settings))
            self.store = opened.enter_context(Store(settings))
            self.desk = Desk(self.client)
            self.routing = RoutingTable(self.client)
            self.lineage = opened.enter_context(closing(Lineage(settings.data_dir)))
            self.watch = opened.enter_context(closing(Watch(self.client, self.store, self.desk)))
            self._opened = opened.pop_all()
        self._own_health = {group: settings.group_health(group) for group in ("", *settings.groups)}

    def routes(self) -> list[Route]:
        """Never half a table, in which an isolated agent would look like one with no route."""
        if not self.routing.caught_up.wait(_PATIENCE_SECONDS):
            raise LogUnavailable("the routes are still being read from the log; try again")
        return self.routing.all()

    def health(self, group: str) -> GroupHealth:
        """The settings that decide the group, or that will once it has sent a score."""
        return self.watch.history.settings.get(group) or self._configured(group)

    def off_scale(self, review: Review) -> str | None:
        """A scale that is declared here counts too: it comes into force with the next score."""
        if review.score is None:
            return None
        name, score = review.signal, review.score
        own, in_force = self._configured(review.group), self.health(review.group)
        return own.signal(name).objection(name, score) and in_force.signal(name).objection(
            name, score
        )

    def publish(self, events: Sequence[Event]) -> None:
        """Returns once the log has them, so that what a sender was told is taken is never lost."""
        if events:
            self.client.log.append([message(event) for event in events])

    def close(self) -> None:
        self._opened.close()

    def _configured(self, group: str) -> GroupHealth:
        return self._own_health.get(group) or self._own_health[""]
