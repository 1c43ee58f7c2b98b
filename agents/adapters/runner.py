"""Supervision of a framework in which an agent is run on a prompt and gives a result object."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from ..context import current_step
from ..inputs import Function
from ..role import listed
from ..stops import Interruption, interruption_in
from ..supervisor import Supervisor
from .common import is_offstage, role_options

AgentT = TypeVar("AgentT")
ResultT = TypeVar("ResultT")


@dataclass(frozen=True, slots=True)
class Turn:
    prompt: Any
    history: Any
    options: dict[str, Any]
    """The other arguments of the framework's own `run`."""
    once: bool = False
    """It continues what has had effects, so no second agent may take it."""


class _Paused(Interruption):
    """Carries a result that waits for approval past the review, as there is no output yet."""

    def __init__(self, carried: Any) -> None:
        super().__init__("suspended", "the agent waits for a tool call to be approved")
        self.carried = carried


class SupervisedRunner(ABC, Generic[AgentT, ResultT]):
    """Rules and judges get the result's output, and can ask for `prompt` and `history`."""

    caller_errors: ClassVar[tuple[type[Exception], ...]]
    listeners: ClassVar[tuple[str, ...]]
    """Options through which a probe would reach the caller."""

    def __init__(
        self, bay: Supervisor, name: str, agent: AgentT, options: Mapping[str, Any]
    ) -> None:
        def protect(as_function: Callable[[AgentT], Function], extract: Function) -> Function:
            given = role_options(options, as_function)
            excused = [*self.caller_errors, *listed(given.get("caller_errors"))]
            given |= {"hidden": "turn", "extract": extract, "caller_errors": excused}
            return bay.role(name, **given)(as_function(agent))

        self._answering = protect(self._as_function, self._output_of)
        self._streaming = protect(self._as_generator, self._output_of_events)

    @abstractmethod
    async def _run(self, agent: AgentT, turn: Turn) -> ResultT: ...

    @abstractmethod
    def _events(self, agent: AgentT, turn: Turn) -> AsyncGenerator[Any, None]:
        """The last event, and no other, has the `result`."""

    @abstractmethod
    def _output_of(self, result: ResultT) -> object: ...

    @abstractmethod
    def _is_paused(self, result: ResultT) -> bool: ...

    @abstractmethod
    def _is_result(self, event: object) -> bool: ...

    def _is_prelude(self, event: Any) -> bool:
        """Such events are held back, so that a takeover stays possible until the first token."""
        return False

    async def _answer(self, turn: Turn) -> ResultT:
        try:
            return await self._answering(turn.prompt, turn.history, turn)
        except _Paused as pause:
            return pause.carried

    def _stream(self, turn: Turn) -> AsyncGenerator[Any, None]:
        return _through_a_pause(self._streaming(turn.prompt, turn.history, turn))

    def _as_function(self, agent: AgentT) -> Function:
        async def answer(prompt: Any, history: Any, turn: Turn) -> ResultT:
            with _unwrapping_stops():
                result = await self._run(agent, self._own(prompt, history, turn))
            if self._is_paused(result):
                raise _Paused(result)
            return result

        return answer

    def _as_generator(self, agent: AgentT) -> Function:
        async def stream(prompt: Any, history: Any, turn: Turn) -> AsyncGenerator[Any, None]:
            held: list[Any] = []
            has_begun = False
            with _unwrapping_stops():
                async with aclosing(
                    self._events(agent, self._own(prompt, history, turn))
                ) as events:
                    async for event in events:
                        held.append(event)
                        if self._is_result(event) and self._is_paused(event.result):
                            raise _Paused(held)
                        has_begun = has_begun or not self._is_prelude(event)
                        while has_begun and held:
                            yield held.pop(0)

        return stream

    def _own(self, prompt: Any, history: Any, turn: Turn) -> Turn:
        """The turn for the present step. A probe's prompt and history are copies."""
        options = dict(turn.options)
        if is_offstage():
            if turn.once:
                raise Interruption("refused", "its turn resumed a run or a stored conversation")
            options = {name: each for name, each in options.items() if name not in self.listeners}
        elif turn.once and (step := current_step()):
            step.forbid_takeover()
        return Turn(prompt, history, options, turn.once)

    def _output_of_events(self, events: list[Any]) -> object:
        return self._output_of(events[-1].result)


async def _through_a_pause(events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    try:
        async with aclosing(events):
            async for event in events:
                yield event
    except _Paused as pause:
        for event in pause.carried:
            yield event


@contextmanager
def _unwrapping_stops() -> Generator[None]:
    """A framework may wrap what a tool raises, and callers catch `RunStopped`."""
    try:
        yield
    except Exception as error:
        if (interruption := interruption_in(error)) and interruption is not error:
            raise interruption from None
        raise
