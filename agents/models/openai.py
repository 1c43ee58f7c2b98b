"""Models behind any endpoint that speaks OpenAI's chat completions."""

import os
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated

import httpx
from pydantic import BaseModel, Field

from .base import Model
from .calls import Reply, Request
from .errors import ModelError, ModelUnavailable, PromptTooLong
from .http import connection, explained, given, json_schema, one_line, shown
from .ollama import Ollama

OPENAI = "https://api.openai.com/v1"


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Usage | None = None
    system_fingerprint: str | None = None

    @property
    def from_ollama(self) -> bool:
        return self.system_fingerprint == "fp_ollama"


class OpenAICompatible(Model):
    """`url` is the base address, such as `http://127.0.0.1:8000/v1`.

    `$OPENAI_API_KEY` goes only to OpenAI or `$OPENAI_BASE_URL`, never to another address.
    """

    provider = "openai"

    def __init__(
        self, name: str, *, url: str | None = None, api_key: str | None = None, timeout: float = 120
    ) -> None:
        super().__init__(name)
        usual = (os.environ.get("OPENAI_BASE_URL") or OPENAI).rstrip("/")
        self._url = (url or usual).rstrip("/")
        self._api_key = api_key or (os.getenv("OPENAI_API_KEY") if self._url == usual else None)
        self._timeout = timeout

    def complete(self, request: Request) -> Reply:
        with self._explained(), httpx.Client(**connection(self._timeout, self._api_key)) as client:
            response = client.post(f"{self._url}/chat/completions", json=self._body(request))
            completion = self._completion(response)
        if completion.from_ollama:
            self._ollama().complete(replace(request, schema=None, max_tokens=1))
        return _reply(completion)

    async def complete_async(self, request: Request) -> Reply:
        with self._explained():
            async with httpx.AsyncClient(**connection(self._timeout, self._api_key)) as client:
                body = self._body(request)
                response = await client.post(f"{self._url}/chat/completions", json=body)
                completion = self._completion(response)
        if completion.from_ollama:
            await self._ollama().complete_async(replace(request, schema=None, max_tokens=1))
        return _reply(completion)

    def _ollama(self) -> Model:
        """Here Ollama cuts a long prompt without a sign. Only its own API will say that it must."""
        url = self._url.removesuffix("/v1")
        return Ollama(self.name, url=url, api_key=self._api_key, timeout=self._timeout)

    def _body(self, request: Request) -> dict[str, object]:
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer.
        limit = "max_completion_tokens" if self._url == OPENAI else "max_tokens"
        shape = request.schema and {"name": "answer", "schema": json_schema(request.schema)}
        return given(
            model=self.name,
            messages=request.messages,
            temperature=request.temperature,
            response_format=shape and {"type": "json_schema", "json_schema": shape},
            **{limit: request.max_tokens},
        )

    def _explained(self) -> AbstractContextManager[None]:
        return explained(self.name, self._url, self._timeout, "check models.url and the server")

    def _completion(self, response: httpx.Response) -> _Completion:
        if response.is_success:
            return _Completion.model_validate_json(response.content)
        status, said, place = response.status_code, response.text, shown(self._url)
        if status in (401, 403):
            raise ModelUnavailable(f"{place} refused the key; set models.api_key")
        if status == 404:
            raise ModelUnavailable(
                f"{place} has no model {self.name!r}; name another under [models], "
                "and check that models.url ends as the server expects, usually in /v1"
            )
        if status == 413 or (status == 400 and "context" in said):
            raise PromptTooLong(f"the prompt is too long for {self.name}; shorten it")
        raise ModelError(f"{self.name} failed with HTTP {status}: {one_line(said)}")


def _reply(completion: _Completion) -> Reply:
    choice, usage = completion.choices[0], completion.usage or _Usage()
    return Reply(
        text=choice.message.content or "",
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cut_short=choice.finish_reason == "length",
        reasoning=choice.message.reasoning or choice.message.reasoning_content,
    )
