"""What an agent's process knows of every agent's standing."""

import threading
import time
import uuid
from collections.abc import Callable

from .client import Client
from .errors import LogUnavailable
from .events.health import Echo, Route, Tick
from .fold import Logged
from .outage import logger
from .topics import ROUTING


class RoutingTable:
    """Reads never block. While the log is out of reach, the last routes stand."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._routes: dict[tuple[str, str], Route] = {}
        self._callbacks: list[Callable[[Route], None]] = []
        self._echoes: dict[str | None, threading.Event] = {}
        self._subscription = client.follow(ROUTING, self._apply)

    @property
    def caught_up(self) -> threading.Event:
        return self._subscription.caught_up

    def get(self, group: str, agent: str) -> Route | None:
        """None for an agent about which nothing has been decided."""
        return self._routes.get((group, agent))

    def all(self) -> list[Route]:
        return list(self._routes.values())

    def on_change(self, callback: Callable[[Route], None]) -> None:
        """Called on the table's thread with each newer route, so it should return soon."""
        self._callbacks.append(callback)

    def sync(self, group: str, timeout: float = 10.0) -> None:
        """Returns once all that this client has sent for the group is decided and seen here."""
        deadline = time.monotonic() + timeout
        tick = Tick(group=group, id=uuid.uuid4().hex)
        echoed = self._echoes[tick.id] = threading.Event()
        try:
            self._client.send(tick)
            self._client.flush(timeout)
            if not echoed.wait(deadline - time.monotonic()):
                raise LogUnavailable(
                    f"no monitor decided group {group!r} in {timeout:g} s; is `sickbay up` running?"
                )
        finally:
            del self._echoes[tick.id]

    def close(self) -> None:
        self._subscription.close()

    def _apply(self, events: list[Logged]) -> None:
        for _, _, event in events:
            if isinstance(event, Route):
                self._update(event)
            elif isinstance(event, Echo) and (echoed := self._echoes.get(event.id)):
                echoed.set()

    def _update(self, route: Route) -> None:
        known = self.get(route.group, route.agent)
        if known and known.revision >= route.revision:
            return
        self._routes[route.group, route.agent] = route
        for callback in self._callbacks:
            try:
                callback(route)
            except Exception:
                logger.exception("sickbay: a callback for route changes failed")
