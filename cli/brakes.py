"""Commands for the kill switch, rollbacks, and the people who may use them."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from .desk import Note, Token, open_desk, operator, say
from .output import Format, FormatOption, print_rows

if TYPE_CHECKING:
    from ..streams.brakes.people import People
    from ..streams.events.brakes import KillScope

app = typer.Typer()
kill = typer.Typer(description="Stop a run, an agent, a tool or everything.", no_args_is_help=True)
people = typer.Typer(invoke_without_command=True)
app.add_typer(kill, name="kill")
app.add_typer(people, name="people")

Group = Annotated[str | None, typer.Option(description="Only in this group.")]


class Right(StrEnum):
    VIEW = "view"
    APPROVE = "approve"
    OPERATE = "operate"
    INGEST = "ingest"


@kill.command("run")
def kill_run(run: str, group: Group = None, token: Token = None, note: Note = None) -> None:
    """Stop a run at its next step, tool call or model call."""
    _kill("run", run, group, token, note)


@kill.command("agent")
def kill_agent(agent: str, group: Group = None, token: Token = None, note: Note = None) -> None:
    """Stop every run that reaches this agent."""
    _kill("agent", agent, group, token, note)


@kill.command("tool")
def kill_tool(tool: str, group: Group = None, token: Token = None, note: Note = None) -> None:
    """Stop every run that calls this tool."""
    _kill("tool", tool, group, token, note)


@kill.command("everything")
def kill_everything(group: Group = None, token: Token = None, note: Note = None) -> None:
    """Stop every run."""
    _kill("everything", None, group, token, note)


@kill.command("list")
def list_kills(format: FormatOption = Format.TABLE) -> None:
    """List the kills in force."""
    columns = ("id", "time", "scope", "target", "group", "by", "note")
    with open_desk() as desk:
        rows = [[getattr(each, column) for column in columns] for each in desk.kills()]
    print_rows(columns, rows, format)


@kill.command()
def lift(kill_id: Annotated[str, typer.Argument(metavar="ID")], token: Token = None) -> None:
    """End a kill. Runs that it stopped stay stopped."""
    with open_desk() as desk:
        say(f"{desk.lift(operator(desk, token), kill_id).id} is lifted")


@app.command()
def rollback(
    run: str,
    call: Annotated[str, typer.Option(description="Which action, if the run has several.")] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", description="Only exercise the code.")
    ] = False,
    wait: Annotated[float, typer.Option(description="Seconds to wait for the outcome.")] = 30,
    token: Token = None,
) -> None:
    """Undo a run's action, in any running process that has the tool."""
    with open_desk() as desk:
        case = desk.roll_back(operator(desk, token), run, call, dry_run=dry_run)
        case = desk.wait(case.id, wait)
    outcomes = {
        "executed": "is done",
        "failed": f"raised {case.error}; the process that ran it has logged why",
        "approved": "waits for a process that has the tool; see `sickbay approvals --all`",
        "claimed": "is still running; see `sickbay approvals --all`",
    }
    say(f"{case.id}: the {case.summary} {outcomes.get(case.state, f'is {case.state}')}")
    raise typer.Exit(0 if case.state == "executed" else 1)


@people.callback()
def list_people(context: typer.Context, format: FormatOption = Format.TABLE) -> None:
    """List, add and remove those who hold tokens."""
    if not context.invoked_subcommand:
        rows = [(p.name, p.role, " ".join(sorted(p.rights))) for p in _people().all()]
        print_rows(("name", "role", "rights"), rows, format)


@people.command()
def add(
    name: str,
    role: Annotated[
        str | None, typer.Option(description="Makes an approver, as in finance.")
    ] = None,
    can: Annotated[
        list[Right] | None,
        typer.Option(
            description="Repeatable. By default view, and with a role approve and operate too."
        ),
    ] = None,
) -> None:
    """Add a person or a program, and print their token."""
    rights = can or ([Right.VIEW, Right.APPROVE, Right.OPERATE] if role else [Right.VIEW])
    say(_people().add(name, [right.value for right in rights], role))
    say(f"This is the token of {name}. It is not kept, and cannot be shown again.", err=True)


@people.command()
def remove(name: str) -> None:
    """Remove someone. Their token stops working at once."""
    _people().remove(name)
    say(f"{name} is removed")


def _people() -> "People":
    from ..streams.brakes.people import People
    from ..streams.settings import load_settings

    return People(load_settings())


def _kill(
    scope: "KillScope", target: str | None, group: str | None, token: str | None, note: str | None
) -> None:
    from ..streams.brakes.kills import describe_kill

    with open_desk() as desk:
        made = desk.kill(operator(desk, token), scope, target, group, note)
        say(f"{describe_kill(made)}. To end it: sickbay kill lift {made.id}")
        if doubt := desk.doubt_about(made):
            say(f"sickbay: the kill holds, but {doubt}", err=True)
