"""`sickbay replay`, `sweep` and `calibrate`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .output import Format, FormatOption, print_rows, progress, write_csv
from .score_options import with_score_options

if TYPE_CHECKING:
    from ..replay.importers import ScoreOptions
    from ..replay.lab.history import Selection

app = typer.Typer()

SourceArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[SCORES]",
        help="A score file, `log`, `imported` or kafka://host:port[/topic]. By default the log.",
        show_default=False,
    ),
]
DetectorOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="adaptive, window, peer or one of your own.")
]
GroupOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this group.")]
AgentOption = Annotated[str | None, typer.Option(metavar="NAME", help="Report only on this agent.")]
SinceOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Report from this time on, or an age such as 7d.")
]
UntilOption = Annotated[str | None, typer.Option(metavar="TIME", help="Report up to this time.")]
TasksOption = Annotated[
    str | None,
    typer.Option(metavar="FIRST..LAST", help="Report on these tasks, in place of times."),
]
IncidentsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Known incidents: agent, start, end. By default those marked."
    ),
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="OUT.html", help="Write a report that any browser opens.")
]

_TERMINAL_ROWS = 20
_TIMELINES = 6


@app.command()
@with_score_options
def replay(
    score_options: "ScoreOptions",
    source: SourceArgument = None,
    detector: DetectorOption = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A health setting or guard limit to try."),
    ] = None,
    group: GroupOption = None,
    agent: AgentOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    tasks: TasksOption = None,
    incidents: IncidentsOption = None,
    decisions: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write every change of state.")
    ] = None,
    report: ReportOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show what a history would have led to, under its own settings or others."""
    from ..replay.lab.changes import parse_changes
    from ..replay.lab.replay import replay as run_replay
    from ..replay.lab.replay_report import replay_report
    from ..replay.lab.report import write_report
    from .reports import print_report

    _refuse_to_overwrite([source, incidents], [decisions, report])
    changes = parse_changes(_with_detector(detector, set_))
    with progress("Replaying") as advance:
        result = run_replay(
            source,
            changes,
            _selection(group, agent, since, until, tasks, score_options),
            incidents=incidents,
            timelines=_TIMELINES if report else 0,
            options=score_options,
            progress=advance,
        )
    if decisions:
        decisions.parent.mkdir(parents=True, exist_ok=True)
        with decisions.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, result.decisions.columns, result.decisions.iter_rows())
    if report:
        write_report(replay_report(result), report)
    if format is Format.TABLE:
        print_report(replay_report(result, _TERMINAL_ROWS), written=[decisions, report])
    else:
        print_rows(result.alarms.columns, result.alarms.iter_rows(), format)


def _with_detector(detector: str | None, settings: list[str] | None) -> list[str]:
    return ([f"detector={detector}"] if detector else []) + (settings or [])


def _selection(
    group: str | None,
    agent: str | None,
    since: str | None,
    until: str | None,
    tasks: str | None,
    options: "ScoreOptions",
) -> "Selection":
    from ..replay.importers.times import parse_time
    from ..replay.lab.history import Selection

    start, stop = (parse_time(text, options.dates) if text else None for text in (since, until))
    numbers = re.fullmatch(r"([0-9]{1,15})(?:\.\.|-)([0-9]{1,15})", tasks or "")
    if tasks and not numbers:
        raise typer.BadParameter("write it as FIRST..LAST, as in 1..30", param_hint="--tasks")
    return Selection(group, agent, start, stop, numbers and (int(numbers[1]), int(numbers[2])))


def _refuse_to_overwrite(inputs: list[Path | str | None], outputs: list[Path | None]) -> None:
    from ..streams.errors import BadInput

    read = {Path(path).resolve() for path in inputs if path}
    for path in outputs:
        if path and path.resolve() in read:
            raise BadInput(f"{path} is being read; write the result to another file")
