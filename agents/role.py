"""A role as its author declared it."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypedDict, TypeVar, cast

from ..streams.errors import BadInput
from ..streams.settings import Settings
from ..streams.settings.health import HealthSettings
from ..streams.settings.review import ReviewSettings
from .checks import FLAG, FUNCTION, Check, Kind, name_of, refuse_wrong_options
from .context import as_name
from .inputs import Parameters
from .judge import Judge, SeatedJudge

T = TypeVar("T")
Function = Callable[..., Any]


@dataclass(frozen=True)
class Agent:
    """A standby that needs more said about it than its function."""

    function: Function
    _: KW_ONLY
    name: str | None = None
    version: str | None = None
    probe: Function | None = None


class RoleOptions(TypedDict, total=False):
    standby: Function | Agent | Sequence[Function | Agent] | None
    """Takes the same arguments as the primary. The first in service is used."""
    rules: Function | Sequence[Function]
    """Each takes the output, and any of the role's parameters by name. Raising is failing."""
    judge: str | Function | Judge | None
    committee: Sequence[str | Function | Judge]
    """Hears a failed output again. By default the judge itself, at a higher temperature."""
    pure: bool
    """Safe to run twice. Nothing else is ever taken over, probed or tried."""
    timeout: float | None
    """Seconds for an answer or, in a stream, for each chunk."""
    version: str | None
    """Of the primary's prompt or model."""
    probe: Function | None
    """The primary without its effects, by which a role that is not pure can be probed."""
    live_trials: float
    """The share of runs that an isolated agent serves, if it cannot be probed."""
    caller_errors: type[Exception] | Sequence[type[Exception]]
    """Exceptions that mean a bad request, and not a bad agent."""
    hidden: str | Sequence[str]
    """Parameters that are not input, such as a connection: never logged, judged or copied."""
    extract: Callable[[Any], object]
    """What is reviewed and logged of a result, or of a stream's chunks. Text chunks are joined."""
    offstage: Callable[[], AbstractContextManager[object]]
    """Entered around judges, probes and trials, to keep them out of a framework's stream."""


_KINDS: dict[str, Kind] = {
    "pure": FLAG,
    "timeout": (float | int | None, "a number of seconds"),
    "live_trials": (float | int, "a number"),
    "extract": FUNCTION,
    "offstage": FUNCTION,
}


@dataclass(frozen=True)
class Member:
    """One of a role's agents, with its settings."""

    name: str
    function: Function
    probe: Function | None
    """What to run in a probe, if anything is safe to."""
    version: str | None
    standby: bool
    health: HealthSettings
    review: ReviewSettings


class Role:
    def __init__(
        self,
        name: str | None,
        primary: Function,
        options: RoleOptions,
        group: str,
        settings: Settings,
    ) -> None:
        self.name = as_name(name or name_of(primary), "a role's name")
        self._refuse_mistakes(options)
        self.parameters = Parameters(primary, listed(options.get("hidden")))
        self.pure = options.get("pure", False)
        self.timeout = options.get("timeout")
        self.live_trials = options.get("live_trials", 0)
        self.caller_errors = tuple(listed(options.get("caller_errors")))
        self.offstage = options.get("offstage", nullcontext)
        self.streams = is_kind(primary, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        self.extract = options.get("extract", _join if self.streams else _itself)
        self.asynchronous = is_kind(
            primary, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        )

        version, probe = options.get("version"), options.get("probe")
        agents = [Agent(primary, name=self.name, version=version, probe=probe)]
        for standby in listed(options.get("standby")):
            agents.append(standby if isinstance(standby, Agent) else Agent(standby))
        self.members = [self._member(*each, group, settings) for each in enumerate(agents)]
        self.review = self.members[0].review

        def seat(judge: str | Function | Judge) -> SeatedJudge:
            judge = judge if isinstance(judge, Judge) else Judge(judge)
            limit = self.review.judge_timeout
            return SeatedJudge(judge, self.name, self.parameters.names, settings, limit)

        self.rules = [Check(rule, self.parameters.names) for rule in listed(options.get("rules"))]
        self.judge = seat(judge) if (judge := options.get("judge")) else None
        self.committee = [seat(each) for each in listed(options.get("committee"))]
        if self.judge and not self.committee:
            self.committee = [self.judge]
        canaries = self.judge.canaries if self.judge else ()
        self.canaries = [(each, self.parameters.of_canary(each.input)) for each in canaries]

    def _member(self, place: int, agent: Agent, group: str, settings: Settings) -> Member:
        name = agent.name or f"{self.name}.standby{place if place > 1 else ''}"
        scope = settings.scope(group, name)
        function = self.parameters.fit(agent.function)
        probe = self.parameters.fit(agent.probe) if agent.probe else None
        return Member(
            name=as_name(name, "an agent's name"),
            function=function,
            probe=probe or (function if self.pure else None),
            version=as_name(agent.version, "a version") if agent.version else None,
            standby=place > 0,
            health=scope.health,
            review=scope.review,
        )

    def _refuse_mistakes(self, options: RoleOptions) -> None:
        refuse_wrong_options(options, RoleOptions, _KINDS, f"the role {self.name}")
        errors: list[object] = listed(options.get("caller_errors"))
        if not all(isinstance(each, type) and issubclass(each, Exception) for each in errors):
            raise BadInput(f"caller_errors of {self.name} must be classes, such as ValueError")
        timeout = options.get("timeout")
        if timeout is not None and not timeout > 0:
            raise BadInput(f"the timeout of {self.name} must be above 0 seconds")
        if not 0 <= options.get("live_trials", 0) <= 1:
            raise BadInput(f"live_trials of {self.name} is a share of runs, from 0 to 1")
        if options.get("committee") and not options.get("judge"):
            raise BadInput(f"{self.name} has a committee but no judge to overturn; add judge=")


def listed(given: T | Sequence[T] | None) -> list[T]:
    if isinstance(given, list | tuple):
        return list(cast(Sequence[T], given))
    return [] if given is None else [cast(T, given)]


def is_kind(function: Function, *kinds: Callable[[object], bool]) -> bool:
    """Looks under decorators, and at the `__call__` of an object."""
    faces = (function, inspect.unwrap(function), type(function).__call__)
    return any(kind(face) for kind in kinds for face in faces)


def _itself(result: object) -> object:
    return result


def _join(chunks: list[Any]) -> object:
    return "".join(chunks) if all(isinstance(chunk, str) for chunk in chunks) else chunks
