"""The interface that real and simulated models share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypedDict, TypeVar, Unpack, overload

from pydantic import BaseModel, ValidationError

from ...streams.errors import describe
from .calls import Call, Message, Reply, Request, observed
from .errors import BadReply

Answer = TypeVar("Answer", bound=BaseModel)
Prompt = str | Sequence[Message]


class Options(TypedDict, total=False):
    system: str
    temperature: float
    max_tokens: int


class Model(ABC):
    """A chat model, safe across threads, event loops and forks. A provider writes `complete`."""

    provider = "custom"

    def __init__(self, name: str) -> None:
        self.name = name

    @overload
    def ask(self, prompt: Prompt, **options: Unpack[Options]) -> str: ...
    @overload
    def ask(self, prompt: Prompt, schema: type[Answer], **options: Unpack[Options]) -> Answer: ...
    def ask(
        self, prompt: Prompt, schema: type[BaseModel] | None = None, **options: Unpack[Options]
    ) -> BaseModel | str:
        """The model's text or, given a schema, its validated answer. Raises `ModelError`."""
        with observed(self._call(prompt, schema, options)) as call:
            call.reply = call.reply or self.complete(call.request)
            return self._read(call.reply, schema)

    @overload
    async def ask_async(self, prompt: Prompt, **options: Unpack[Options]) -> str: ...
    @overload
    async def ask_async(
        self, prompt: Prompt, schema: type[Answer], **options: Unpack[Options]
    ) -> Answer: ...
    async def ask_async(
        self, prompt: Prompt, schema: type[BaseModel] | None = None, **options: Unpack[Options]
    ) -> BaseModel | str:
        with observed(self._call(prompt, schema, options)) as call:
            call.reply = call.reply or await self.complete_async(call.request)
            return self._read(call.reply, schema)

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """One exchange with the provider, neither observed nor validated."""

    async def complete_async(self, request: Request) -> Reply:
        return await asyncio.to_thread(self.complete, request)

    def check(self) -> None:
        """Raises `ModelError`, with the fix, unless the model answers."""
        self.complete(Request((Message(role="user", content="Say OK."),), max_tokens=16))

    def _call(self, prompt: Prompt, schema: type[BaseModel] | None, options: Options) -> Call:
        messages = [Message(role="user", content=prompt)] if isinstance(prompt, str) else [*prompt]
        if "system" in options:
            messages.insert(0, Message(role="system", content=options["system"]))
        limit = options.get("max_tokens")
        request = Request(tuple(messages), schema, options.get("temperature"), limit)
        return Call(self.provider, self.name, request, replayable=True)

    def _read(self, reply: Reply, schema: type[BaseModel] | None) -> BaseModel | str:
        if reply.cut_short:
            raise BadReply(
                f"{self.name} ran out of tokens in mid-answer; raise max_tokens or models.context"
            )
        try:
            return schema.model_validate_json(reply.text) if schema else reply.text
        except ValidationError as error:
            raise BadReply(f"{self.name} answered off its schema: {describe(error)}") from None
