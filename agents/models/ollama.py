"""Models served by Ollama."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, cast

from ollama import AsyncClient, ChatResponse, Client, ResponseError

from .base import Model
from .calls import Reply, Request
from .errors import ModelError, ModelUnavailable, PromptTooLong
from .http import connection, explained, given, json_schema, one_line


class Ollama(Model):
    """`context` is the context window in tokens. A longer prompt is an error, and is never cut."""

    provider = "ollama"

    def __init__(
        self,
        name: str,
        *,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 120,
        context: int | None = None,
    ) -> None:
        super().__init__(name)
        self._url = url or os.environ.get("OLLAMA_HOST") or "http://127.0.0.1:11434"
        self._api_key = api_key
        self._timeout = timeout
        self._context = context

    # The client's `chat` cannot send `truncate`, so these two call the untyped method beneath it.
    def complete(self, request: Request) -> Reply:
        client = cast(Any, Client(self._url, **connection(self._timeout, self._api_key)))
        with self._explained(), client:
            body = self._body(request)
            return _reply(client._request(ChatResponse, "POST", "/api/chat", json=body))

    async def complete_async(self, request: Request) -> Reply:
        client = cast(Any, AsyncClient(self._url, **connection(self._timeout, self._api_key)))
        with self._explained():
            async with client:
                body = self._body(request)
                return _reply(await client._request(ChatResponse, "POST", "/api/chat", json=body))

    def _body(self, request: Request) -> dict[str, object]:
        # `think` is left alone, since turning it off also turns off `format` on some models.
        return given(
            model=self.name,
            messages=request.messages,
            format=request.schema and json_schema(request.schema),
            options=given(
                temperature=request.temperature,
                num_predict=request.max_tokens,
                num_ctx=self._context,
            ),
            stream=False,
            truncate=False,
            shift=False,
        )

    @contextmanager
    def _explained(self) -> Generator[None]:
        fix = "start it with `ollama serve`, or set models.url"
        try:
            with explained(self.name, self._url, self._timeout, fix):
                yield
        except ResponseError as error:
            raise self._refusal(error.status_code, str(error.error)) from None

    def _refusal(self, status: int, said: str) -> ModelError:
        if status == 404 and "model" in said:
            return ModelUnavailable(
                f"Ollama has no model {self.name!r}; get it with `ollama pull {self.name}`, "
                "or name another under [models]"
            )
        if status == 404:
            return ModelUnavailable("that address is not Ollama's; set models.url with no path")
        if status in (401, 403):
            return ModelUnavailable(f"Ollama refused the key for {self.name}; set models.api_key")
        if "context" in said and "exceeds" in said:
            return PromptTooLong(
                f"the prompt is longer than the context window of {self.name}; "
                "shorten it, or raise models.context"
            )
        return ModelError(f"{self.name} failed with HTTP {status}: {one_line(said)}")


def _reply(response: ChatResponse) -> Reply:
    return Reply(
        text=response.message.content or "",
        input_tokens=response.prompt_eval_count,
        output_tokens=response.eval_count,
        cut_short=response.done_reason == "length",
        reasoning=response.message.thinking,
    )
