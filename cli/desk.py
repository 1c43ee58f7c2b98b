"""What the commands share: the log in use, the person at the desk, and safe printing."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from .output import printable

if TYPE_CHECKING:
    from ..streams.brakes.desk import Desk
    from ..streams.brakes.people import Person
    from ..streams.settings import Settings

Token = Annotated[
    str | None,
    typer.Option(
        envvar="SICKBAY_TOKEN", description="From `sickbay people add`. It says who you are."
    ),
]
Note = Annotated[str | None, typer.Option(description="Why, for the audit trail.")]


def settings_in_use() -> "Settings":
    from ..streams.errors import BadSettings
    from ..streams.settings import load_settings

    settings = load_settings()
    if settings.missing_log:
        raise BadSettings(settings.missing_log)
    return settings


@contextmanager
def open_desk() -> Generator["Desk"]:
    from ..streams.brakes.desk import Desk
    from ..streams.client import Client

    with Client(settings_in_use()) as client:
        yield Desk(client)


def operator(desk: "Desk", token: str | None) -> "Person":
    from ..streams.brakes.people import local_operator

    return desk.people.authenticate(token) if token else local_operator()


def say(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)
