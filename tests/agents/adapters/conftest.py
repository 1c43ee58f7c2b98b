import socket

import pytest
from support.supervision import bay, kind, new_bay

__all__ = ["bay", "kind", "new_bay"]


@pytest.fixture(autouse=True)
def nothing_calls_out(monkeypatch):
    """Turns off each framework's tracing and update check, and fails a test that connects."""
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")
    attempts = []

    def refuse(host, *_, **__):
        attempts.append(host)
        raise OSError("these tests use no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert attempts == []


@pytest.fixture
def isolated(new_bay):
    """A supervisor whose agent `answer` is isolated, and probed on every run."""
    bay = new_bay(health={"detector": "none", "probe_every": 1})
    bay.dictate("answer", "ISOLATED")
    return bay
