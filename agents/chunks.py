"""An agent's stream, plain or async, read through either kind of caller."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterator
from contextvars import Context, copy_context
from functools import partial
from typing import Any, cast

from .calling import Caller

END = object()


class Chunks:
    def __init__(self, open: Callable[[], Any], caller: Caller, limit: float | None) -> None:
        self._open = open
        self._caller = caller
        self._limit = limit
        self._pull: Callable[[], Any] | None = None
        self._close: Callable[[], Any] | None = None

    async def next(self) -> Any:
        """The next chunk, or `END`."""
        if self._pull is None:
            self._pull = self._attach(await self._caller.call(self._open, self._limit))
        close, self._close = self._close, None
        chunk = await self._caller.call(self._pull, self._limit)
        # After an error the stream is over, or is still running on a thread that was given up.
        self._close = None if chunk is END else close
        return chunk

    async def close(self) -> None:
        if self._close:
            await self._caller.call(self._close)

    def _attach(self, stream: Any) -> Callable[[], Any]:
        if isinstance(stream, AsyncIterable):
            chunks = _relay(cast(AsyncIterable[Any], stream))
            if self._caller.asynchronous:
                self._close = chunks.aclose
                return partial(_next_async, chunks)
            stream = _on_own_loop(chunks)
        if not isinstance(stream, Iterator):
            stream = iter([stream])  # A standby that does not stream.
        # One context for the whole stream, although each chunk may be read on another thread.
        context: Context = copy_context()
        if isinstance(stream, Generator):
            self._close = partial(context.run, stream.close)
        return partial(context.run, next, cast(Iterator[Any], stream), END)


async def _next_async(chunks: AsyncGenerator[Any, None]) -> Any:
    return await anext(chunks, END)


async def _relay(stream: AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
    try:
        async for chunk in stream:
            yield chunk
    finally:
        if isinstance(stream, AsyncGenerator):
            await stream.aclose()


def _on_own_loop(chunks: AsyncGenerator[Any, None]) -> Generator[Any, None, None]:
    with asyncio.Runner() as runner:
        while (chunk := runner.run(_next_async(chunks))) is not END:
            yield chunk
