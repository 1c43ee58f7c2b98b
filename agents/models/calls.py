"""What goes to a model and what comes back, and the seam through which others watch each call."""

import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, TypedDict

from pydantic import BaseModel


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    schema: type[BaseModel] | None = None
    temperature: float | None = None
    max_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cut_short: bool = False
    """The model ran out of tokens before it had finished."""
    reasoning: str | None = None


@dataclass(slots=True)
class Call:
    """The last three fields are filled in when the call ends. A bad reply has an error too."""

    provider: str
    model: str
    request: Request
    replayable: bool = False
    """Whether an observer may fill in `reply` beforehand, and so spare the model."""
    reply: Reply | None = None
    error: BaseException | None = None
    seconds: float = 0

    @property
    def simulated(self) -> bool:
        return self.provider == "simulated"


Observer = Callable[[Call], AbstractContextManager[object]]
"""Entered before a call, which it can refuse by raising, and left once the call has ended."""

_observers: ContextVar[tuple[Observer, ...]] = ContextVar("model_observers", default=())


@contextmanager
def observing(observer: Observer) -> Generator[None]:
    """Shows the observer each call made in this context. Adding it twice changes nothing."""
    present = _observers.get()
    token = _observers.set(present if observer in present else (*present, observer))
    try:
        yield
    finally:
        _observers.reset(token)


@contextmanager
def observed(call: Call) -> Generator[Call]:
    """Wraps one call in the present observers, the earliest outermost."""
    with ExitStack() as stack:
        for observer in _observers.get():
            stack.enter_context(observer(call))
        started = time.perf_counter()
        try:
            yield call
        except BaseException as error:
            call.error = error
            raise
        finally:
            call.seconds = time.perf_counter() - started
