"""`sickbay replay`, `sweep` and `calibrate`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import replay_options as given
from .output import Format, FormatOption, print_rows, progress, write_csv
from .reports import print_report
from .score_options import with_score_options

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from ..replay.importers import ScoreOptions
    from ..replay.lab.report import Report

app = typer.Typer()

_TERMINAL_ROWS = 15
_PAGE_ROWS = 200
_TIMELINES = 4


@app.command()
@with_score_options
def replay(
    score_options: "ScoreOptions",
    source: given.Source = None,
    detector: Annotated[
        str | None,
        typer.Option(metavar="NAME", description="adaptive, window, peer or one of your own."),
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", description="A health setting or guard limit to try."
        ),
    ] = None,
    group: given.Group = None,
    agent: given.Agent = None,
    since: given.Since = None,
    until: given.Until = None,
    tasks: given.Tasks = None,
    incidents: given.Incidents = None,
    decisions: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", description="Write every change of state.")
    ] = None,
    report: given.ReportFile = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show what a history would have led to, under its own settings or others."""
    from ..replay.lab.changes import parse_changes
    from ..replay.lab.guards import guards_report, replay_guards, split_guards
    from ..replay.lab.replay import replay as run_replay
    from ..replay.lab.replay_report import replay_report
    from ..streams.errors import BadInput

    given.refuse_to_overwrite([source, incidents], [decisions, report])
    selection = given.selection_of(group, agent, since, until, tasks, score_options)
    changes, limits = split_guards(parse_changes(given.assignments(detector, set_)))
    if limits:
        if decisions:
            raise BadInput("guard limits change no state; --format csv lists the runs they stop")
        guards = replay_guards(source, {name: [limits[name]] for name in limits}, selection)
        _present(partial(guards_report, guards), guards.stops, format, report)
        return
    with progress("Replaying") as advance:
        result = run_replay(
            source,
            changes,
            selection,
            incidents=incidents,
            timelines=_TIMELINES if report else 0,
            reasons=decisions is not None,
            options=score_options,
            progress=advance,
        )
    if decisions:
        decisions.parent.mkdir(parents=True, exist_ok=True)
        with decisions.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, result.announcements.columns, result.announcements.iter_rows())
    _present(partial(replay_report, result), result.alarms, format, report, decisions)


@app.command()
@with_score_options
def sweep(
    score_options: "ScoreOptions",
    source: given.Source = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME,...", description="The detectors to try.")
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            "--grid",
            metavar="NAME=VALUES",
            description="Values to try: 5,10,20 or 2..6 or 0.5..0.9:0.1. By default, usual ones.",
        ),
    ] = None,
    group: given.Group = None,
    agent: given.Agent = None,
    since: given.Since = None,
    until: given.Until = None,
    tasks: given.Tasks = None,
    incidents: given.Incidents = None,
    budget: Annotated[
        float | None,
        typer.Option(
            description="False alarms per 1,000 scores to accept. By default as in the settings."
        ),
    ] = None,
    report: given.ReportFile = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Try a grid of settings on a history, and recommend one."""
    from ..replay.lab.grid import parse_grid
    from ..replay.lab.guards import guards_report, replay_guards, split_guards
    from ..replay.lab.sweep import sweep as run_sweep
    from ..replay.lab.sweep_report import sweep_report

    given.refuse_to_overwrite([source, incidents], [report])
    selection = given.selection_of(group, agent, since, until, tasks, score_options)
    grid, limits = split_guards(parse_grid(given.assignments(detector, set_)))
    if limits:
        guards = replay_guards(source, limits, selection)
        _present(partial(guards_report, guards), guards.stops, format, report)
        return
    with progress("Sweeping") as advance:
        result = run_sweep(
            source,
            grid,
            selection,
            incidents=incidents,
            budget=budget,
            timelines=_TIMELINES if report else 0,
            options=score_options,
            progress=advance,
        )
    result.save()
    _present(partial(sweep_report, result), result.results, format, report)


@app.command()
@with_score_options
def calibrate(
    score_options: "ScoreOptions",
    source: given.Source = None,
    group: given.Group = None,
    agent: given.Agent = None,
    since: given.Since = None,
    until: given.Until = None,
    tasks: given.Tasks = None,
    incidents: given.Incidents = None,
    sigmas: Annotated[float, typer.Option(description="Standard deviations below the mean.")] = 2.5,
    format: FormatOption = Format.TABLE,
) -> None:
    """Work out the window detector's threshold from a healthy stretch."""
    from dataclasses import astuple

    from ..replay.lab.calibrate import calibrate as run_calibration
    from ..replay.lab.calibrate import calibration_report

    selection = given.selection_of(group, agent, since, until, tasks, score_options)
    with progress("Reading") as advance:
        found = run_calibration(
            source,
            selection,
            sigmas=sigmas,
            incidents=incidents,
            options=score_options,
            progress=advance,
        )
    if format is Format.TABLE:
        print_report(calibration_report(found, sigmas))
    else:
        print_rows([*vars(found[0])], map(astuple, found), format)


def _present(
    report: Callable[[int], "Report"],
    rows: "DuckDBPyRelation",
    format: Format,
    page: Path | None,
    also_written: Path | None = None,
) -> None:
    """The report is made for a number of rows in each table. CSV and JSON get only the `rows`."""
    from ..replay.lab.report import write_report

    if page:
        write_report(report(_PAGE_ROWS), page)
    if format is Format.TABLE:
        print_report(report(_TERMINAL_ROWS), written=[also_written, page])
    else:
        print_rows(rows.columns, rows.iter_rows(), format)
