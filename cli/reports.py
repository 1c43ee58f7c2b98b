"""A report in the terminal: all of it but the charts."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from .desk import say
from .output import print_rows, printable

if TYPE_CHECKING:
    from ..replay.lab.report import Report, Table


def print_report(report: "Report", written: Sequence[Path | None] = ()) -> None:
    from ..replay.lab.report import Command, Table
    from ..replay.lab.report.text import show

    typer.secho(printable(report.title), bold=True)
    for text in filter(None, (report.summary, report.caveat)):
        say(text)
    if report.figures:
        typer.echo()
    width = max((len(figure.label) for figure in report.figures), default=0)
    for figure in report.figures:
        note = f"  ({figure.note})" if figure.note else ""
        say(f"  {figure.label:{width}}  {show(figure.value)}{note}")
    for section in report.sections:
        blocks = [block for block in section.blocks if isinstance(block, Table | Command)]
        if section.blocks and not blocks:
            continue
        typer.secho(f"\n{printable(section.title)}", bold=True)
        if section.text:
            say(section.text)
        for block in blocks:
            if isinstance(block, Table):
                _print_table(block)
            else:
                typer.echo(f"  {printable(block.line)}")
    if paths := [str(path) for path in written if path]:
        typer.echo(f"\nWrote {' and '.join(paths)}.")


def _print_table(table: "Table") -> None:
    from ..replay.lab.report.text import show

    kept = [n for n, name in enumerate(table.columns) if name not in table.details]
    names = [table.columns[n] for n in kept]
    rows = [[show(row[n]) for n in kept] for row in table.rows]
    if table.highlighted is None:
        print_rows(names, rows)
    else:
        marked = [["*" if n == table.highlighted else "", *row] for n, row in enumerate(rows)]
        print_rows(["", *names], marked)
