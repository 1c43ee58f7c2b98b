"""`sickbay report`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from .desk import say
from .output import Format, FormatOption, print_rows, printable
from .sql import OfflineOption, open_store

if TYPE_CHECKING:
    from ..replay.store.figures import Digest, Figures

app = typer.Typer()

_TIME = "A time, or one so long ago, as in 2026-03-14 or 7d."


@app.command()
def report(
    group: Annotated[str | None, typer.Option(description="Only this group.")] = None,
    since: Annotated[str | None, typer.Option(description=_TIME)] = None,
    until: Annotated[str | None, typer.Option(description=_TIME)] = None,
    format: FormatOption = Format.TABLE,
    offline: OfflineOption = False,
) -> None:
    """Show the six figures, and stops by day, step and reason, with advice."""
    from ..replay.importers.times import parse_time
    from ..replay.store.figures import Period, digest, figures
    from ..streams.errors import BadInput

    start, end = (parse_time(text) if text else None for text in (since, until))
    if start and end and start >= end:
        raise BadInput("--since must come before --until")
    period = Period(group, start, end)
    with open_store(offline) as db:
        known = 'FROM runs WHERE "group" = ? LIMIT 1'
        if group and not db.sql(known, [group]).fetchall():
            say(f"sickbay: no run is of the group {group!r}; check its spelling", err=True)
        six, stops = figures(db, period), digest(db, period)
    if format is Format.TABLE:
        _show(six, stops)
    else:
        names = ("figure", "subject", "value", "day", "group", "step")
        print_rows(names, (row + (None,) * (6 - len(row)) for row in _values(six, stops)), format)


def _show(six: "Figures", digest: "Digest") -> None:
    print_rows(("figure", "value", "counted over"), _lines(six))
    if digest.stops:
        typer.echo()
        print_rows(("day", "group", "step", "reason", "stops"), digest.stops)
    for advice in digest.advice:
        typer.echo(f"\n{printable(advice)}")


def _lines(six: "Figures") -> Iterator[tuple[str, str, str]]:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else form.format(value)

    finished = f"finished runs: {six.runs:,}"
    yield "Success rate", shown(six.success_rate, "{:.1%}"), finished
    answered = sum(each.decided - each.expired for each in six.rejections)
    yield (
        "Median approval wait",
        shown(six.median_approval_wait, "{:,.1f} s"),
        f"answers: {answered:,}",
    )
    for each in six.rejections:
        counts = f"requests: {each.decided:,}, denied: {each.denied:,}, expired: {each.expired:,}"
        yield f"Rejection rate, {each.tool}", f"{each.rate:.1%}", counts
    if not six.rejections:
        yield "Rejection rate", "-", "requests: 0"
    for guard in six.guards:
        runs = "runs stopped" if guard.enforced else "runs that would have been stopped"
        yield f"Guard rate, {guard.kind}", f"{guard.rate:.1%}", f"{runs}: {guard.runs:,}"
    if not six.guards:
        yield "Guard rate", "0.0%" if six.runs else "-", "runs stopped: 0"
    unpriced = f"; model calls left out for want of a price: {six.unpriced_calls:,}"
    yield (
        "Mean cost of a run",
        shown(six.mean_cost, "${:,.4f}"),
        finished + (unpriced if six.unpriced_calls else ""),
    )
    yield "Rollbacks", f"{six.rollbacks:,}", ""


def _values(six: "Figures", digest: "Digest") -> Iterator[tuple[object, ...]]:
    for name in (
        "runs",
        "success_rate",
        "median_approval_wait",
        "mean_cost",
        "unpriced_calls",
        "rollbacks",
    ):
        yield name, None, getattr(six, name)
    for each in six.rejections:
        yield "rejection_rate", each.tool, each.rate
    for guard in six.guards:
        yield "guard_rate" if guard.enforced else "observed_guard_rate", guard.kind, guard.rate
    for day, group, step, reason, stops in digest.stops:
        yield "stops", reason, stops, day, group, step
    for advice in digest.advice:
        yield "advice", advice
