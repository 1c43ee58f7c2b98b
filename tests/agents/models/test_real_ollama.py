"""Each provider against a real Ollama: through its own API, and its OpenAI-compatible one."""

from contextlib import contextmanager
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from support.ollama import MODEL

from sickbay.agents.models import (
    BadReply,
    ModelUnavailable,
    PromptTooLong,
    observing,
    open_model,
)
from sickbay.streams.settings.models import ModelSettings


class Colour(BaseModel):
    name: Literal["red", "blue"]
    sureness: int = Field(ge=0, le=10)


@pytest.fixture(params=[("ollama", ""), ("openai", "/v1")], ids=["native", "compatible"])
def model(request, ollama_url):
    provider, path = request.param

    def build(name=MODEL, **options):
        return open_model(ModelSettings(provider=provider, url=ollama_url + path, **options), name)

    return build


async def test_plain_and_async_calls_give_structured_answers_and_count_tokens(model):
    calls = []

    @contextmanager
    def keep(call):
        yield
        calls.append(call)

    with observing(keep):
        plain = model().ask("What colour is the sky?", Colour, temperature=0)
        awaited = await model().ask_async("What colour is the sky?", Colour, temperature=0)

    assert isinstance(plain, Colour)
    assert isinstance(awaited, Colour)
    assert len(calls) == 2
    assert all(call.reply.input_tokens > 10 and call.reply.output_tokens > 5 for call in calls)


async def test_an_over_long_prompt_is_an_error_and_is_never_cut(model):
    # Ollama makes room by dropping old messages, after which nothing looks wrong.
    history = [{"role": "user", "content": "word " * 2000}, {"role": "user", "content": "Hi"}]
    with pytest.raises(PromptTooLong, match="context"):
        model().ask(history, max_tokens=1)
    with pytest.raises(PromptTooLong, match="context"):
        await model().ask_async(history, max_tokens=1)


def test_an_answer_cut_short_is_an_error(model):
    with pytest.raises(BadReply, match="ran out of tokens"):
        model().ask("What colour is the sky?", Colour, max_tokens=2)


def test_a_missing_model_is_one_line_with_the_fix(model):
    with pytest.raises(ModelUnavailable, match=r"^[^\n]*no model 'absent'[^\n]*\[models\][^\n]*$"):
        model("absent").check()
