"""Commands for what waits for a person: approvals, hand-overs and sampled calls."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .desk import Note, Token, open_desk, operator, say
from .output import Format, FormatOption, print_rows

if TYPE_CHECKING:
    from ..streams.brakes.cases import Case
    from ..streams.brakes.desk import Desk
    from ..streams.brakes.people import Person
    from ..streams.events.inbox import Choice

app = typer.Typer()
handovers = typer.Typer(invoke_without_command=True)
samples = typer.Typer(invoke_without_command=True)
app.add_typer(handovers, name="handovers")
app.add_typer(samples, name="samples")

Id = Annotated[str, typer.Argument(metavar="ID", description="Its first few characters will do.")]
Everything = Annotated[bool, typer.Option("--all", description="Also those that no longer wait.")]


@app.command()
def approvals(
    everything: Everything = False,
    reveal: Annotated[
        bool, typer.Option("--reveal", description="Redact nothing. For approvers only.")
    ] = False,
    token: Token = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List the actions that wait or are under way, with their arguments."""
    from ..streams.redaction import REDACTED

    with open_desk() as desk:
        reader = _approver(desk, token) if reveal else None
        cases = [c for c in desk.cases(only_open=not everything) if c.kind != "handover"]
        rows = [(*_row(case), _arguments(desk, case, reader)) for case in cases]
    print_rows((*_COLUMNS, "arguments"), rows, format)
    if not reveal and any(REDACTED in str(row[-1]) for row in rows):
        say("Parts are redacted. Read them with --reveal before you approve.", err=True)


@app.command()
def approve(case_id: Id, token: Token = None, note: Note = None) -> None:
    """Approve an action."""
    with open_desk() as desk:
        _tell(desk, desk.approve(_approver(desk, token), case_id, note))


@app.command()
def reject(case_id: Id, token: Token = None, note: Note = None) -> None:
    """Deny an action. One denial is final."""
    with open_desk() as desk:
        _tell(desk, desk.reject(_approver(desk, token), case_id, note))


@handovers.callback()
def list_handovers(
    context: typer.Context, everything: Everything = False, format: FormatOption = Format.TABLE
) -> None:
    """List and settle runs handed to a person, and actions whose outcome is unknown."""
    if not context.invoked_subcommand:
        with open_desk() as desk:
            cases = [c for c in desk.cases() if c.kind == "handover" or c.state == "unknown"]
        rows = [_row(case) for case in cases if everything or case.needs_person]
        print_rows(_COLUMNS, rows, format)


@handovers.command()
def answer(
    case_id: Id,
    text: Annotated[str, typer.Argument(description="The step's output, or the action's result.")],
    as_json: Annotated[bool, typer.Option("--json", description="Read the text as JSON.")] = False,
    token: Token = None,
    note: Note = None,
) -> None:
    """Supply the answer, with which the run goes on."""
    try:
        given = json.loads(text) if as_json else text
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"the answer is not JSON: {error}") from None
    _resolve(case_id, "answer", token, note, given)


@handovers.command()
def retry(case_id: Id, token: Token = None, note: Note = None) -> None:
    """Run the step or action again. An action that needed approval needs it again."""
    _resolve(case_id, "retry", token, note)


@handovers.command()
def cancel(case_id: Id, token: Token = None, note: Note = None) -> None:
    """End the run."""
    _resolve(case_id, "cancel", token, note)


@samples.callback()
def list_samples(context: typer.Context, format: FormatOption = Format.TABLE) -> None:
    """List and review the medium-impact calls that were sampled."""
    if not context.invoked_subcommand:
        with open_desk() as desk:
            rows = [(s.call, s.time, s.group, s.run, s.tool) for s in desk.samples()]
        print_rows(("id", "time", "group", "run", "tool"), rows, format)


@samples.command()
def show(call: Id) -> None:
    """Print a sampled call's arguments and result."""
    with open_desk() as desk:
        sample = desk.sample(call)
        say(f"{sample.tool} in run {sample.run}")
        for name, value in desk.call_details(sample.run, sample.call).items():
            say(f"{name}: {json.dumps(value, ensure_ascii=False)}")


@samples.command()
def accept(call: Id, token: Token = None, note: Note = None) -> None:
    """Mark a sampled call as right."""
    _review(call, "accepted", token, note)


@samples.command()
def flag(call: Id, token: Token = None, note: Note = None) -> None:
    """Mark a sampled call as wrong."""
    _review(call, "flagged", token, note)


_COLUMNS = ("id", "state", "until", "group", "run", "summary")


def _row(case: "Case") -> tuple[object, ...]:
    from ..streams.brakes.keyed import moment

    until = moment(case.deadline) if case.deadline else None
    return case.id, case.state, until, case.request.group, case.request.run, case.summary


def _arguments(desk: "Desk", case: "Case", reader: "Person | None") -> object:
    from ..streams.brakes.vault import Unreadable

    try:
        return desk.exact_arguments(reader, case) if reader else desk.arguments(case)
    except Unreadable as error:
        return f"cannot be shown: {error}"


def _approver(desk: "Desk", token: str | None) -> "Person":
    from ..streams.brakes.people import NotAllowed

    if not token and not (desk.people.all() and sys.stdin.isatty()):
        raise NotAllowed(
            "give your token with --token or SICKBAY_TOKEN; "
            "`sickbay people add NAME --role ROLE` makes one"
        )
    return desk.people.authenticate(token or typer.prompt("Your token", hide_input=True))


def _resolve(
    case_id: str, choice: "Choice", token: str | None, note: str | None, given: object = None
) -> None:
    with open_desk() as desk:
        _tell(desk, desk.resolve(operator(desk, token), case_id, choice, given, note))


def _review(
    call: str, verdict: Literal["accepted", "flagged"], token: str | None, note: str | None
) -> None:
    with open_desk() as desk:
        review = desk.review(operator(desk, token), call, verdict, note)
    say(f"{review.call} is {verdict}")


def _tell(desk: "Desk", case: "Case") -> None:
    say(f"{case.id} is {case.state}: {case.summary}")
    if warning := desk.warning(case):
        say(f"sickbay: {warning}", err=True)
