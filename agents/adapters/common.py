"""What the adapters share."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any, Literal

from ...streams.payloads import snapshot
from ..context import current_step
from ..inputs import Function
from ..models import Call, Message, Reply, Request, observed
from ..role import Agent, listed

_SPEAKERS: dict[str, Literal["system", "assistant"]] = {
    "system": "system",
    "assistant": "assistant",
    "ai": "assistant",
    "response": "assistant",
}

CASE = "sickbay_case"
"""The key under which a paused call tells the id of the approval that it waits for."""


def role_options(options: Mapping[str, Any], as_function: Callable[[Any], Function]) -> Any:
    """The options of `Supervisor.role`, from ones whose standbys and probes are a framework's."""

    def agent(standby: Any) -> Agent:
        given = standby if isinstance(standby, Agent) else Agent(standby)
        probe = given.probe and as_function(given.probe)
        return replace(given, function=as_function(given.function), probe=probe)

    standbys: list[Any] = listed(options.get("standby"))
    probe = options.get("probe")
    return {**options, "standby": [*map(agent, standbys)], "probe": probe and as_function(probe)}


def hiding(options: Mapping[str, Any], injected: Iterable[str]) -> Any:
    """The options of `Supervisor.tool`. What the framework passes is no part of the action."""
    return {**options, "hidden": [*listed(options.get("hidden")), *injected]}


def is_offstage() -> bool:
    step = current_step()
    return step is not None and not step.serves


def model_call(
    provider: str, model: str, said: Iterable[tuple[str, object]]
) -> AbstractContextManager[Call]:
    """Shows a framework's call to the audit trail and the guards. `said` is who said what."""
    messages = (Message(role=_SPEAKERS.get(who, "user"), content=as_text(it)) for who, it in said)
    return observed(Call(provider, model, Request(tuple(messages))))


def as_text(content: object) -> str:
    return content if isinstance(content, str) else snapshot(content).decode()


class OpenCalls:
    """Model calls whose start and end a framework reports in separate callbacks."""

    def __init__(self) -> None:
        self._open: dict[object, tuple[ExitStack, Call]] = {}

    def begin(self, key: object, call: AbstractContextManager[Call]) -> None:
        stack = ExitStack()
        self._open[key] = stack, stack.enter_context(call)

    def end(self, key: object, reply: Reply) -> None:
        if opened := self._open.pop(key, None):
            stack, call = opened
            call.reply = reply
            stack.close()

    def fail(self, key: object, error: BaseException) -> None:
        if opened := self._open.pop(key, None):
            opened[0].__exit__(type(error), error, error.__traceback__)
