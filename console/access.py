"""What a route asks for: the backend, and a person with a right."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPBearer
from starlette.convertors import Convertor, register_url_convertor

from ..streams.brakes.people import Person, Right
from ..streams.links import name_in
from .backend import Backend

# The gate has checked the token. This puts it in the OpenAPI document.
_BEARER = HTTPBearer(auto_error=False, description="From `sickbay people add`.")


class _NameConvertor(Convertor[str]):
    """`{agent:name}` in a route is one percent-encoded part of the path."""

    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return name_in(value)


register_url_convertor("name", _NameConvertor())


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


def _with_any(*rights: Right) -> Callable[..., Awaitable[Person]]:
    async def allowed(request: Request, _: object = Security(_BEARER)) -> Person:
        person: Person = request.state.person
        if person.rights.isdisjoint(rights):
            person.require(rights[0])
        return person

    return allowed


Bay = Annotated[Backend, Depends(_backend)]
Viewer = Annotated[Person, Depends(_with_any("view"))]
Approver = Annotated[Person, Depends(_with_any("approve"))]
Operator = Annotated[Person, Depends(_with_any("operate"))]
Sender = Annotated[Person, Depends(_with_any("ingest"))]
ViewerOrSender = Annotated[Person, Depends(_with_any("view", "ingest"))]
