"""The seam around each call, and servers that misbehave."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic import BaseModel, Field

from sickbay.agents.models import (
    BadReply,
    Model,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
    Ollama,
    OpenAICompatible,
    PromptTooLong,
    Reply,
    observing,
)


class Echo(Model):
    asked = 0

    def complete(self, request):
        self.asked += 1
        return Reply(request.messages[-1]["content"], 3, 4)


class Score(BaseModel):
    score: float = Field(ge=0, le=1)


@contextmanager
def server(status, body):
    """Yields its address and the headers of the requests that it gets."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{http.server_port}", seen
        finally:
            http.shutdown()


@pytest.mark.parametrize("text", ['{"score": 90}', '{"score": NaN}', "great"])
def test_an_answer_off_its_schema_is_an_error_whose_tokens_are_still_seen(text):
    calls = []

    @contextmanager
    def keep(call):
        calls.append(call)
        yield

    with observing(keep), observing(keep), pytest.raises(BadReply):
        Echo("echo").ask(text, Score)

    [call] = calls
    assert isinstance(call.error, BadReply)
    assert call.reply.output_tokens == 4


async def test_an_observer_can_refuse_a_call_before_it_is_made():
    def refuse(call):
        raise PermissionError

    model = Echo("echo")
    with observing(refuse), pytest.raises(PermissionError):
        await model.ask_async("hello")

    assert model.asked == 0
    assert await model.ask_async("hello") == "hello"


@pytest.mark.parametrize("provider", [Ollama, OpenAICompatible])
async def test_an_absent_server_is_named_without_its_password(provider):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        model = provider("m", url=f"http://me:hunter2@127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(ModelUnavailable, match=r"reach m at http://127.*models\.url"):
            await model.ask_async("hello")


@pytest.mark.parametrize("provider", [Ollama, OpenAICompatible])
def test_a_server_that_never_answers_times_out(provider):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        model = provider("m", url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
        with pytest.raises(ModelTimeout, match=r"models\.timeout"):
            model.ask("hello")


@pytest.mark.parametrize("provider", [Ollama, OpenAICompatible])
@pytest.mark.parametrize(
    ("status", "body", "error", "words"),
    [
        (200, "<html>", BadReply, "did not answer as a model server"),
        (200, "{}", BadReply, "did not answer as a model server"),
        (200, "[]", BadReply, "did not answer as a model server"),
        (401, "no", ModelUnavailable, "models.api_key"),
        (400, '{"error": "the input exceeds the context length"}', PromptTooLong, "shorten"),
        (500, "out of\nmemory\x1b[2J", ModelError, "out of memory"),
    ],
)
def test_a_bad_response_is_one_printable_line(provider, status, body, error, words):
    with server(status, body) as (url, _), pytest.raises(error, match=words) as raised:
        provider("m", url=url).ask("hello")
    assert str(raised.value).isprintable()


def test_the_openai_key_goes_only_to_the_address_that_it_is_for(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    with server(200, json.dumps({"choices": [{"message": {"content": "hi"}}]})) as (url, seen):
        assert OpenAICompatible("m", url=url).ask("hello") == "hi"
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        OpenAICompatible("m").ask("hello")
    assert [headers["Authorization"] for headers in seen] == [None, "Bearer secret"]
