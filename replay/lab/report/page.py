"""Fills the templates. Jinja escapes every value, and the page's own policy forbids script."""

from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from .content import Frontier, Report, Table, Timeline
from .frontier import lay_out_frontier
from .text import show
from .timeline import lay_out_timeline


def write_report(report: Report, path: Path | str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(render_report(report), "utf-8")


def render_report(report: Report) -> str:
    return _fill("report.html", report=report, now=datetime.now(UTC))


def render_chart(chart: Timeline | Frontier) -> Markup:
    """A fragment with no script and no inline style, for any page that has `chart_styles`."""
    if isinstance(chart, Timeline):
        return Markup(_fill("timeline.html", timeline=chart, layout=lay_out_timeline(chart)))
    return Markup(_fill("frontier.html", frontier=chart, layout=lay_out_frontier(chart)))


def chart_styles() -> str:
    """They follow the page's `color-scheme`, and reach nothing outside a chart."""
    return _fill("charts.css")


def _numeric_columns(table: Table) -> list[bool]:
    def numeric(cell: object) -> bool:
        if isinstance(cell, str):
            return not cell or cell.lstrip("+-\N{MINUS SIGN}$")[:1].isdigit()
        return cell is None or (
            isinstance(cell, int | float | timedelta) and type(cell) is not bool
        )

    return [all(numeric(row[n]) for row in table.rows) for n in range(len(table.columns))]


def _fill(template: str, **values: object) -> str:
    helpers = {"show": show, "chart": render_chart, "numeric_columns": _numeric_columns}
    return _templates().get_template(template).render(**helpers, **values)


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
