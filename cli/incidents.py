"""`sickbay incident`: tell replays and sweeps when an agent really was degraded."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from .output import Format, FormatOption, print_rows
from .sql import open_store

app = typer.Typer()
incident = typer.Typer(
    description="Mark when an agent really was degraded, to grade replays.", no_args_is_help=True
)
app.add_typer(incident, name="incident")


@incident.command()
def mark(
    group: str,
    since: Annotated[
        str, typer.Option(metavar="TIME", description="Its start, or an age such as 3h.")
    ],
    agent: Annotated[
        str | None, typer.Argument(description="Leave it out if you do not know.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", description="Its end. By default now.")
    ] = None,
    note: Annotated[str | None, typer.Option(description="What went wrong.")] = None,
) -> None:
    """Mark an incident. It moves no route."""
    from ..replay.importers.times import parse_time
    from ..replay.lab.marking import mark_incident
    from ..streams.settings import load_settings

    end = parse_time(until) if until else datetime.now(UTC)
    marked = mark_incident(load_settings(), group, agent, parse_time(since), end, note)
    typer.echo(f"Marked incident {marked.id}.")


@incident.command("list")
def list_incidents(format: FormatOption = Format.TABLE) -> None:
    """List the marked incidents."""
    with open_store() as db:
        marked = db.sql(
            'SELECT id, "group", agent, start, "end", note FROM incidents ORDER BY start'
        )
        print_rows(marked.columns, marked.iter_rows(), format)


@incident.command()
def withdraw(id: str) -> None:
    """Take back a mark."""
    from ..replay.lab.marking import withdraw_incident
    from ..streams.settings import load_settings

    withdraw_incident(load_settings(), id)
    typer.echo("Withdrawn.")
