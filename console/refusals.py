"""Every error as one line, in the form that the caller reads: a page, JSON or protobuf."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from google.rpc.status_pb2 import Status
from starlette.exceptions import HTTPException

from ..streams.brakes.people import NotAllowed
from ..streams.errors import BadInput, LogUnavailable, describe
from ..streams.events.base import Value
from .bodies import PROTOBUF, media_type
from .templating import render


class Refusal(Value):
    message: str


def refusal(request: Request, error: Exception) -> Response:
    status, message = _explained(error)
    if media_type(request) == PROTOBUF:
        response = Response(Status(message=message).SerializeToString(), status, None, PROTOBUF)
    elif "text/html" in request.headers.get("accept", ""):
        # Signing in happens in place, so that the link which was followed is not lost.
        template = "signin.html" if status == 401 else "refusal.html"
        response = render(template, status, message=message)
    else:
        response = JSONResponse({"message": message}, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if status == 503:
        response.headers["Retry-After"] = "5"
    return response


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 422, describe(error)  # pyright: ignore[reportArgumentType]
        case NotAllowed():
            return 403, str(error)
        case BadInput():
            return 422, str(error)
        case LogUnavailable():
            return 503, str(error)
        case _:
            return 409, str(error)
