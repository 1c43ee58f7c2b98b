"""The arguments that `replay`, `sweep` and `calibrate` share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..replay.importers import ScoreOptions
    from ..replay.lab.history import Selection

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="[SCORES]",
        description="A score file, `log`, `imported` or kafka://host:port[/topic]. Else the log.",
        show_default=False,
    ),
]
Group = Annotated[str | None, typer.Option(metavar="NAME", description="Only this group.")]
Agent = Annotated[
    str | None, typer.Option(metavar="NAME", description="Report only on this agent.")
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", description="Report from this time on, or an age such as 7d."),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", description="Report up to this time.")]
Tasks = Annotated[
    str | None,
    typer.Option(metavar="FIRST..LAST", description="Report on these tasks, in place of times."),
]
Incidents = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", description="Known incidents (agent, start, end), in place of those marked."
    ),
]
ReportFile = Annotated[
    Path | None,
    typer.Option(metavar="OUT.html", description="Write a report that any browser opens."),
]


def selection_of(
    group: str | None,
    agent: str | None,
    since: str | None,
    until: str | None,
    tasks: str | None,
    options: "ScoreOptions",
) -> "Selection":
    from ..replay.importers.times import parse_time
    from ..replay.lab.history import Selection
    from ..streams.errors import BadInput

    numbers = re.fullmatch(r"([0-9]{1,15})(?:\.\.|-)([0-9]{1,15})", tasks or "")
    if tasks and not numbers:
        raise BadInput("write --tasks as FIRST..LAST, as in 1..30")
    start, stop = (parse_time(text, options.dates) if text else None for text in (since, until))
    return Selection(group, agent, start, stop, numbers and (int(numbers[1]), int(numbers[2])))


def assignments(detector: str | None, settings: list[str] | None) -> list[str]:
    return ([f"detector={detector}"] if detector else []) + (settings or [])


def refuse_to_overwrite(inputs: list[Path | str | None], outputs: list[Path | None]) -> None:
    from ..streams.errors import BadInput

    read = {Path(path).resolve() for path in inputs if path}
    for path in outputs:
        if path and path.resolve() in read:
            raise BadInput(f"{path} is being read; write the result to another file")
