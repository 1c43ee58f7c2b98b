"""Calling users' functions from async code and from plain code alike.

The step logic is written once, as coroutines that reach users' code through a `Caller`. The
blocking caller never suspends, so `drive` can finish such a coroutine without an event loop.
"""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from concurrent.futures import wait
from typing import Any, Protocol, TypeVar

from .threads import in_thread

T = TypeVar("T")


class Caller(Protocol):
    asynchronous: bool

    async def call(self, function: Callable[[], Any], limit: float | None = None) -> Any:
        """The result of a function of either kind, or `TimeoutError` after `limit` seconds."""
        ...

    async def resolve(self, result: Any) -> Any:
        """The result itself or, if it is awaitable, what it comes to."""
        ...


class _Async:
    asynchronous = True

    async def call(self, function: Callable[[], Any], limit: float | None = None) -> Any:
        if limit is None:
            return await self._call(function)
        try:
            async with asyncio.timeout(limit) as deadline:
                return await self._call(function)
        except TimeoutError:
            if deadline.expired():  # pyright: ignore[reportPossiblyUnboundVariable]
                raise too_slow(limit) from None
            raise

    async def resolve(self, result: Any) -> Any:
        return await result if inspect.isawaitable(result) else result

    async def _call(self, function: Callable[[], Any]) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function()
        return await self.resolve(await asyncio.wrap_future(in_thread(function)))


class _Blocking:
    asynchronous = False

    async def call(self, function: Callable[[], Any], limit: float | None = None) -> Any:
        if limit is None:
            return _finish(function())
        outcome = in_thread(lambda: _finish(function()))
        if not wait([outcome], limit).done:
            raise too_slow(limit)
        return outcome.result()

    async def resolve(self, result: Any) -> Any:
        return _finish(result)


ASYNC: Caller = _Async()
BLOCKING: Caller = _Blocking()


def too_slow(limit: float) -> TimeoutError:
    return TimeoutError(f"no answer within the timeout of {limit:g} s")


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Finishes a coroutine that awaits nothing but the blocking caller."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("the blocking caller suspended")


def drive_stream(stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield drive(stream.asend(None))
    except StopAsyncIteration:
        return
    finally:
        drive(stream.aclose())


def _finish(result: Any) -> Any:
    if not inspect.isawaitable(result):
        return result
    # On another thread, since this one may be running an event loop already.
    return in_thread(lambda: asyncio.run(_await(result))).result()


async def _await(result: Awaitable[T]) -> T:
    return await result
