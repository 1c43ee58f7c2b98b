"""`sickbay audit`."""

import json
import sys
from collections.abc import Iterable
from contextlib import closing, nullcontext
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from .desk import say, settings_in_use
from .output import printable

if TYPE_CHECKING:
    from ..streams.audit.trail import Entry
    from ..streams.audit.verify import Anchor
    from ..streams.log import Log

audit = typer.Typer(
    description="Read, verify and export what happened in runs.", no_args_is_help=True
)
app = typer.Typer()
app.add_typer(audit, name="audit")

_ENVELOPE = {"v", "type", "group", "run", "id", "client", "seq", "time", "payloads"}
_SIGNATURE = {"signer", "signature"}
_SHOWN_CHARACTERS = 300


@audit.command()
def show(
    run: str,
    full: Annotated[
        bool, typer.Option("--full", description="Do not shorten long payloads.")
    ] = False,
) -> None:
    """Print one run's events in order, with their payloads."""
    from ..streams.audit.trail import occurred
    from ..streams.log import open_log

    with closing(open_log(settings_in_use())) as log:
        entries = _trail(log, run)
    for entry in entries:
        fields = entry.event.model_dump(exclude=_ENVELOPE | _SIGNATURE, exclude_defaults=True)
        details = " ".join(f"{name}={_word(value)}" for name, value in fields.items())
        when = occurred(entry).astimezone(UTC).isoformat(timespec="milliseconds")[:23]
        typer.echo(printable(f"{when}Z  {entry.as_json()['event']['type']}  {details}").rstrip())
        for name in entry.refs:
            kept = name in entry.payloads
            text = json.dumps(entry.payloads[name], ensure_ascii=False) if kept else "(erased)"
            if len(text) > _SHOWN_CHARACTERS and not full:
                text = f"{text[:_SHOWN_CHARACTERS]}... ({len(text):,} characters; --full shows all)"
            say(f"    {name}: {text}")


@audit.command()
def verify(
    anchor: Annotated[
        Path | None,
        typer.Option(
            description="A file kept out of the log's reach. The trail must still hold all "
            "that it held when the file was written; if so, the file is brought up to date."
        ),
    ] = None,
) -> None:
    """Check that no event or payload was changed, removed or reordered. Exits with 1 if one was."""
    from ..replay import audit

    settings = settings_in_use()
    report = audit.verify(settings, _read_anchors(anchor) if anchor else None)
    for place, problem in report.findings:
        say(f"{place}: {problem}")
    if report.problems:
        typer.echo(
            f"FAILED: the audit trail is not as it was written. Problems: {report.problems:,}."
        )
        raise typer.Exit(1)
    typer.echo(
        f"Intact: {report.sealed:,} events, {report.payloads:,} payloads "
        f"and {report.rows:,} stored rows."
    )
    if not report.sealed + report.unsealed:
        typer.echo(f"The log at {settings.url or settings.data_dir} has no run in it.")
    if report.unsealed:
        typer.echo(f"Not sealed yet, so not checked: {report.unsealed:,}. `sickbay up` seals them.")
    if anchor:
        draft = anchor.with_name(f"{anchor.name}.draft")
        draft.write_text(json.dumps({"v": 1, "chains": report.anchors}) + "\n")
        draft.replace(anchor)


@audit.command()
def export(
    run: Annotated[str | None, typer.Argument(description="Without one, every run.")] = None,
    since: Annotated[str | None, typer.Option(description="A date or a time, in UTC.")] = None,
    payloads: Annotated[
        bool, typer.Option(description="Include inputs, outputs and results.")
    ] = True,
    output: Annotated[Path | None, typer.Option(description="Write to this file.")] = None,
) -> None:
    """Write the trail as JSON Lines, one event a line."""
    from ..replay.importers.times import parse_time
    from ..streams.audit.trail import whole_trail
    from ..streams.log import open_log

    start = parse_time(since) if since else None
    with closing(open_log(settings_in_use())) as log:
        entries = (
            _trail(log, run, payloads) if run else whole_trail(log, payloads=payloads, since=start)
        )
        with output.open("w", encoding="utf-8") if output else nullcontext(sys.stdout) as file:
            _write_lines(file, (e for e in entries if not start or e.appended >= start))


def _trail(log: "Log", run: str, payloads: bool = True) -> list["Entry"]:
    from ..streams.audit.trail import run_trail, unknown_run

    if entries := run_trail(log, run, payloads=payloads):
        return entries
    raise unknown_run(run)


def _write_lines(file: TextIO, entries: Iterable["Entry"]) -> None:
    file.writelines(json.dumps(entry.as_json(), separators=(",", ":")) + "\n" for entry in entries)


def _word(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    text = str(value)
    return (
        text
        if text.isascii() and not set(text) & set(' "=')
        else json.dumps(text, ensure_ascii=False)
    )


def _read_anchors(path: Path) -> dict[str, "Anchor"]:
    from ..streams.audit.verify import Anchor
    from ..streams.errors import BadInput

    if not path.exists():
        typer.echo(f"{path} does not exist yet, so nothing is checked against it.")
        return {}
    try:
        chains = json.loads(path.read_bytes())["chains"]
        return {chain: Anchor(int(offset), head) for chain, (offset, head) in chains.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise BadInput(f"{path} was not written by `sickbay audit verify --anchor`") from None
