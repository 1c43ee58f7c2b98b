"""What the providers share. Each call has its own connection, so none outlives a loop or a fork."""

import ssl
from collections.abc import Generator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypedDict

import httpx
from pydantic import BaseModel

from .errors import BadReply, ModelError, ModelTimeout, ModelUnavailable

CONNECT_SECONDS = 5


class Connection(TypedDict):
    timeout: httpx.Timeout
    verify: ssl.SSLContext
    headers: dict[str, str]


def connection(timeout: float, api_key: str | None) -> Connection:
    return Connection(
        timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
        verify=_certificates(),
        headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
    )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@cache
def json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def shown(url: str) -> str:
    """The address without any password in it."""
    return str(httpx.URL(url).copy_with(userinfo=b""))


def one_line(text: str) -> str:
    """A server's own words, made fit to stand in an error."""
    return repr(" ".join(text.split())[:200])


@contextmanager
def explained(model: str, url: str, timeout: float, fix: str) -> Generator[None]:
    """Turns what the network raises into a `ModelError`. `fix` is for a server that is absent."""
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, ConnectionError):
        raise ModelUnavailable(f"cannot reach {model} at {shown(url)}; {fix}") from None
    except httpx.TimeoutException:
        raise ModelTimeout(
            f"{model} did not answer within {timeout:g} s; raise models.timeout"
        ) from None
    except httpx.HTTPError as error:
        raise ModelError(f"lost {model} at {shown(url)} ({type(error).__name__})") from None
    except (ValueError, TypeError):
        raise BadReply(f"{shown(url)} did not answer as a model server does; {fix}") from None
