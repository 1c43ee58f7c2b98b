"""A supervisor's link to the log: events go out, and routes come in."""

import hashlib
import multiprocessing
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial

from ..streams.client import Client
from ..streams.events.base import Alert, Event
from ..streams.events.health import Review, Route, SettingsApplied
from ..streams.events.runs import RunFinished
from ..streams.forks import unforked
from ..streams.outage import logger
from ..streams.routes import RoutingTable
from ..streams.settings import Settings
from ..streams.settings.health import GroupHealth
from ..streams.signing import Keyring
from .brakes.hub import Brakes
from .calling import Caller

Standing = tuple[Route | None, int | None]
"""An agent's route and epoch. The epoch is None until the process has learned the routes."""


class Link:
    """Touches nothing until it is used."""

    def __init__(self, group: str, settings: Settings, *, health_given_in_code: bool) -> None:
        self.group = group
        self.settings = settings
        self.mode = settings.mode
        self.health: GroupHealth = settings.group_health(group)
        self.review = settings.scope(group).review
        self.client = Client(settings)
        self.brakes = Brakes(self.client, group)
        self.roles: dict[str, str] = {}
        """The role of each agent that is supervised here. A primary is named after its role."""
        self._health_given_in_code = health_given_in_code
        self._routes: RoutingTable | None = None
        self._wait_until = 0.0
        self._starting = threading.Lock()
        self._alerts_sent: set[str] = set()

    @property
    def routes(self) -> RoutingTable:
        return self._routes or self.start()

    def start(self) -> RoutingTable:
        """Announces the health settings, which must precede any score, and follows the routes."""
        with unforked(), self._starting:
            if self._routes is None:
                self._announce_settings()
                self._wait_until = time.monotonic() + self.review.startup_wait
                self._routes = RoutingTable(self.client)
            return self._routes

    async def learn_routes(self, caller: Caller) -> None:
        """Keeps a new process off agents that are already isolated, but not for long."""
        if self.mode == "off" or self.routes.caught_up.is_set():
            return
        if (patience := self._wait_until - time.monotonic()) > 0:
            await caller.call(partial(self.routes.caught_up.wait, patience))

    def standing(self, agent: str) -> Standing:
        if self.mode == "off":
            return None, None
        caught_up = self.routes.caught_up.is_set()
        route = self.routes.get(self.group, agent)
        return route, None if not caught_up else route.epoch if route else 0

    def now(self) -> datetime | None:
        """The time of a score."""
        return None if self.review.simulation else datetime.now(UTC)

    def send(self, event: Event, payloads: Mapping[str, object] | None = None) -> None:
        if self.mode == "off":
            return
        # A pool's worker is terminated as soon as it has answered, with no chance to flush.
        if isinstance(event, RunFinished | Review) and multiprocessing.current_process().daemon:
            self.client.record(event, payloads)
        else:
            self.client.send(event, payloads)

    def alert(self, kind: str, message: str, *, agent: str, occasion: object) -> None:
        """One alert for each occasion, however many processes notice it."""
        about = f"{self.group}\0{agent}\0{occasion}".encode()
        id = f"{kind}:{hashlib.blake2b(about, digest_size=12).hexdigest()}"
        if id not in self._alerts_sent:
            self._alerts_sent.add(id)
            self.send(Alert(group=self.group, id=id, kind=kind, agent=agent, message=message))

    def _announce_settings(self) -> None:
        if self.mode == "off":
            return
        keyring = Keyring(self.settings)
        if not self.settings.url or keyring.has_key:
            own = SettingsApplied(
                group=self.group, by="agent", source="agent", settings=self.health
            )
            try:
                self.client.send(keyring.sign(own))
            except OSError as error:  # A full or read-only disk must not stop the agents.
                logger.warning("sickbay: health settings are not announced: %s", error)
        elif self._health_given_in_code:
            logger.warning(
                "sickbay: health settings given in code for %s have no effect: this process has no "
                "signing key, so the workers' settings rule; move them to the workers' "
                "sickbay.toml, or set signing_key to a key that the workers trust",
                self.group,
            )
