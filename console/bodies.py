"""Request bodies, within limits. No route sees one that is too large or nested too deeply."""

import gzip
import io
import zlib

from fastapi import HTTPException, Request
from pydantic import ConfigDict
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from ..streams.events.base import Value

API_BYTES = 4 << 20
OTLP_BYTES = 16 << 20
ANONYMOUS_BYTES = 4 << 10
MAX_DEPTH = 200
"""Where pydantic's parser stops."""

PROTOBUF = "application/x-protobuf"
JSON = "application/json"


class Order(Value):
    """A JSON body. Built at once: if put off, pydantic warns of FastAPI's fields on first use."""

    model_config = ConfigDict(defer_build=False)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def is_otlp(request: Request) -> bool:
    return request.scope["path"].startswith("/v1/")


async def read_body(request: Request) -> Receive:
    """Reads, unpacks and checks the body, and returns a way to receive it again."""
    limit = _limit(request)
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    received = bytearray()
    try:
        async for chunk in request.stream():
            received += chunk
            if len(received) > limit:
                raise _too_large(limit)
    except ClientDisconnect:
        raise HTTPException(400, "the request was cut short") from None
    body = await run_in_threadpool(_checked, request, bytes(received), limit)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return receive


def _limit(request: Request) -> int:
    if not hasattr(request.state, "person"):
        return ANONYMOUS_BYTES
    return OTLP_BYTES if is_otlp(request) else API_BYTES


def _checked(request: Request, body: bytes, limit: int) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "gzip":
        body = _unzipped(body, limit)
    elif encoding != "identity":
        raise HTTPException(415, "send the body with gzip, or uncompressed")
    accepted = (PROTOBUF, JSON) if is_otlp(request) else (JSON,)
    if body and media_type(request) not in accepted:
        raise HTTPException(415, f"set Content-Type to {' or '.join(accepted)}")
    if body and media_type(request) == JSON:
        _check_json(body)
    return body


def _unzipped(body: bytes, limit: int) -> bytes:
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise HTTPException(400, "the body is not valid gzip") from None
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _check_json(body: bytes) -> None:
    try:
        from_json(body, allow_inf_nan=False)
    except ValueError as error:
        too_deep = "recursion limit" in str(error)
        problem = f"nested more than {MAX_DEPTH} deep" if too_deep else f"not JSON: {error}"
        raise HTTPException(400, f"the body is {problem}") from None


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is over {limit:,} bytes; send less at a time")
