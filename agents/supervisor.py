"""The supervisor: what puts users' functions under protection."""

import asyncio
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Self, SupportsFloat, TypeVar, Unpack, cast, overload

from ..streams.client import Client
from ..streams.errors import BadInput, SickbayError
from ..streams.events.health import Review, Route
from ..streams.routes import RoutingTable
from ..streams.settings import Settings, load_settings
from .background import Background
from .brakes.facade import Braking
from .calling import ASYNC, BLOCKING, drive, drive_stream
from .context import Run, as_name, current_step, inside
from .feedback import Feedback, Score
from .inputs import Function
from .link import Link
from .role import Role, RoleOptions
from .router import Router
from .serving import Serving, Station
from .shadows import Shadows

F = TypeVar("F", bound=Function)


class Supervisor(Braking):
    """Protects the roles of one group. It can be made at import, and shared by threads and forks.

    Without `settings` it reads sickbay.toml and the environment, and lays `overrides` over them.
    """

    def __init__(self, group: str, settings: Settings | None = None, **overrides: Any) -> None:
        if not isinstance(cast(object, settings), Settings | None):
            raise BadInput(f"{settings!r} is not a Settings; SICKBAY_CONFIG names a settings file")
        if settings and overrides:
            raise BadInput("give a Supervisor settings or overrides, not both")
        self.group = as_name(group, "a group's name")
        self.settings = settings or load_settings(**overrides)
        in_code = bool(settings or overrides) and _differs_from_files(self.group, self.settings)
        super().__init__(Link(self.group, self.settings, health_given_in_code=in_code))
        self._background = Background(self.client)
        self._feedback = Feedback(self._link)

    @property
    def client(self) -> Client:
        return self._link.client

    @property
    def routes(self) -> RoutingTable:
        return self._link.routes

    @overload
    def role(self, name: str | None = None, **options: Unpack[RoleOptions]) -> Callable[[F], F]: ...
    @overload
    def role(self, name: F, **options: Unpack[RoleOptions]) -> F: ...
    def role(self, name: str | Function | None = None, **options: Unpack[RoleOptions]) -> Any:
        """Makes a function, a method or a generator, plain or async, the primary of a role."""
        if callable(name):
            return self.role(**options)(name)

        def protect(primary: F) -> F:
            role = Role(name, primary, options, self.group, self.settings)
            return cast(F, wraps(primary, updated=())(_entrance(self._station(role))))

        return protect

    @contextmanager
    def run(
        self, id: object = None, *, session: object = None, requester: object = None
    ) -> Generator[Run]:
        """Makes the steps inside one run. A step outside any run is a run of its own."""
        run = Run(
            self._link,
            None if id is None else as_name(id, "a run's id"),
            None if session is None else as_name(session, "a session"),
            None if requester is None else as_name(requester, "a requester"),
        )
        step = current_step()
        if step and not step.serves:
            yield run  # A probe's or a judge's work stays part of the run that caused it.
            return
        with run.lifetime(), inside(run, step):
            yield run

    def score(
        self,
        *,
        value: SupportsFloat,
        signal: str = "score",
        run: object = None,
        role: str | None = None,
        agent: str | None = None,
        session: object = None,
        version: str | None = None,
        probe: bool = False,
    ) -> None:
        """Publishes a score, without waiting for the log.

        With a `run` alone, it goes to the agents that served the run, or its one `role`, in
        whatever process. With an `agent`, which need not be supervised, it goes to that agent.
        """
        signal, number = as_name(signal, "a signal"), self._on_scale(signal, value)
        task = None if run is None else as_name(run, "a run's id")
        role = None if role is None else as_name(role, "a role's name")
        now = self._link.now()
        if agent is not None:
            agent = as_name(agent, "an agent's name")
            review = Review(
                group=self.group,
                time=now,
                agent=agent,
                signal=signal,
                score=number,
                mode="probe" if probe else "live",
                role=role,
                version=as_name(version, "a version") if version else None,
                epoch=self._link.standing(agent)[1],
                task=task,
                session=None if session is None else as_name(session, "a session"),
            )
            self._link.send(review)
        elif task is None or probe or version or session is not None:
            raise BadInput("a score needs agent=, or else run= and at most a role beside it")
        elif self._link.mode != "off":
            self._feedback.submit(Score(task, role, signal, number, now))

    def route(self, agent: str) -> Route | None:
        """The agent's standing, or None while nothing has been decided about it."""
        drive(self._link.learn_routes(BLOCKING))
        return self._link.standing(as_name(agent, "an agent's name"))[0]

    def flush(self, timeout: float = 30) -> None:
        """Returns once every event sent so far is in the log."""
        if self._link.mode != "off":
            self._feedback.look_up()
            self.client.flush(timeout)

    def settle(self, timeout: float = 30) -> None:
        """Waits for probes, then until all scores so far are decided on and the routes are here."""
        if self._link.mode == "off":
            return
        if not self._background.wait(timeout):
            raise SickbayError(f"probes are still running after {timeout:g} s; wait longer")
        self._feedback.look_up()
        self.routes.sync(self.group, timeout)

    async def asettle(self, timeout: float = 30) -> None:  # noqa: ASYNC109
        await asyncio.to_thread(self.settle, timeout)

    def close(self) -> None:
        """Sends what is pending. This also happens when the process exits."""
        self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _station(self, role: Role) -> Station:
        names = [member.name for member in role.members]
        for name in names:
            # A role may be declared again, as happens in a notebook or a factory function.
            if names.count(name) > 1 or self._link.roles.setdefault(name, role.name) != role.name:
                raise BadInput(f"two agents of {self.group} are named {name}; rename one")
        shadows = Shadows(role, self._link, self._background)
        return Station(role, self._link, Router(role, self._link), shadows, self._feedback)

    def _on_scale(self, signal: str, value: object) -> float:
        if not isinstance(value, SupportsFloat):
            raise BadInput(f"a score must be a number, not a {type(value).__name__}")
        if objection := self._link.health.signal(signal).objection(signal, float(value)):
            raise BadInput(objection)
        return float(value)


def _entrance(station: Station) -> Function:
    """A function that is called as the primary is."""
    role = station.role
    caller = ASYNC if role.asynchronous else BLOCKING

    def enter(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Serving:
        return Serving(station, role.parameters.bind(args, kwargs), caller)

    async def answer_async(*args: Any, **kwargs: Any) -> Any:
        return await enter(args, kwargs).answer()

    def answer(*args: Any, **kwargs: Any) -> Any:
        return drive(enter(args, kwargs).answer())

    def stream(*args: Any, **kwargs: Any) -> Any:
        chunks = enter(args, kwargs).stream()
        return chunks if role.asynchronous else drive_stream(chunks)

    return stream if role.streams else answer_async if role.asynchronous else answer


def _differs_from_files(group: str, settings: Settings) -> bool:
    return bool(settings.url) and settings.group_health(group) != load_settings().group_health(
        group
    )
