"""One self-contained HTML page, with no script and nothing to fetch."""

from .content import Choice, Command, Figure, Frontier, Report, Section, Table, Timeline
from .page import chart_styles, render_chart, render_report, write_report

__all__ = [
    "Choice",
    "Command",
    "Figure",
    "Frontier",
    "Report",
    "Section",
    "Table",
    "Timeline",
    "chart_styles",
    "render_chart",
    "render_report",
    "write_report",
]
