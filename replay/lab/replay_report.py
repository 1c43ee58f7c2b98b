"""A replay, put into words and tables. The terminal and the HTML page both show this."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from duckdb import DuckDBPyRelation

from .changes import spelled
from .clock import Clock
from .replay import Replay
from .report import Figure, Report, Section, Table
from .report.text import counted, percent, show

SUPPORT_NOTE = "of steps have a score"

Cells = Mapping[str, Callable[[dict[str, Any]], object]]


def replay_report(replay: Replay, most_rows: int = 200) -> Report:
    return Report(
        kind="Replay",
        title=_headline(replay),
        summary=" ".join(_summary(replay)),
        caveat=" ".join(replay.caveats),
        figures=[*_figures(replay)],
        sections=[*_sections(replay, most_rows)],
    )


def _headline(replay: Replay) -> str:
    grade, real = replay.grade, replay.real_grade
    headline = counted(grade.isolations, "alarm") if grade.isolations else "No alarms"
    if real and replay.changes:
        headline += f", against {real.isolations:,} in reality"
    if grade.incidents:
        headline += f"; {grade.caught:,} of {counted(grade.incidents, 'incident')} caught"
    return headline


def _summary(replay: Replay) -> Iterator[str]:
    used = spelled({**replay.changes, "detector": " and ".join(replay.detectors)})
    yield f"Replayed {counted(replay.totals.scores, 'score')} of {replay.source} with {used}."
    if replay.real_grade:
        sides = dict(replay.differences.aggregate("side, count(*)").fetchall())
        if not sides:
            yield "Every decision is the same as in reality."
        else:
            yield (
                f"It makes {counted(sides.get('replayed', 0), 'decision')} that the monitor did "
                f"not, and lacks {sides.get('real', 0):,} that it made."
            )
    if replay.totals.unobserved:
        yield (
            f"For {counted(replay.totals.unobserved, 'step')} there is no score, because the agent "
            "was really isolated and left only probes."
        )
    if replay.totals.unjudged and not replay.is_exact:
        yield f"The judge skipped or abstained on {counted(replay.totals.unjudged, 'output')}."


def _figures(replay: Replay) -> Iterator[Figure]:
    grade, real, clock = replay.grade, replay.real_grade, replay.clock

    def figure(label: str, name: str, shown: Callable[[Any], object] = show) -> Figure:
        really = f"really {show(shown(getattr(real, name)))}" if real and replay.changes else ""
        return Figure(label, shown(getattr(grade, name)), really)

    yield figure("Alarms", "isolations")
    if drops := len(replay.shared_drops):
        yield Figure("Shared drops", drops, "alerts about the judge or the input")
    if replay.alarms_a_week is not None:
        span = show(clock.length(replay.totals.span))
        yield Figure("Alarms a week", replay.alarms_a_week, f"over {span}")
    if grade.incidents:
        yield figure("Mean delay", "delay", clock.length)
        yield figure("False alarms", "false_isolations")
    yield figure("Out of service", "share_out_of_service", percent)
    yield Figure("Supported", percent(replay.support), "exact" if replay.is_exact else SUPPORT_NOTE)


def _sections(replay: Replay, most_rows: int) -> Iterator[Section]:
    length, compared = replay.clock.length, replay.real_grade is not None
    if replay.timelines:
        yield Section("Timelines", blocks=replay.timelines)

    def moment(place: float) -> object:
        return datetime.fromtimestamp(place, UTC) if replay.clock is Clock.TIME else int(place)

    def verdict(row: dict[str, Any]) -> str:
        return "no scores" if not row["has_scores"] else "caught" if row["caught"] else "missed"

    names: Cells = {"Group": lambda row: row["group"], "Agent": lambda row: row["agent"]}
    incidents: Cells = {
        **names,
        "Start": lambda row: moment(row["start"]),
        "End": lambda row: moment(row["end"]),
        "Outcome": verdict,
        "After": lambda row: length(row["delay"]),
        "Really after": lambda row: length(row["real_delay"]),
        "Note": lambda row: row["note"],
    }
    alarms: Cells = {
        **names,
        "Time": lambda row: row["time"],
        "Task": lambda row: row["task"],
        "Out for": lambda row: length(row["lasted"]) or "the rest",
        "In an incident": lambda row: row["in_incident"] if replay.grade.incidents else None,
        "Why": lambda row: row["reason"].rpartition(": ")[2],
    }
    drops: Cells = {name: alarms[name] for name in ("Group", "Time", "Task", "Why")}
    agents: Cells = {
        **names,
        "Scores": lambda row: row["scores"],
        "Alarms": lambda row: row["isolations"],
        "Real alarms": lambda row: row["real_isolations"] if compared else None,
        "Out of service": lambda row: length(row["out_of_service"]),
        "Really out": lambda row: length(row["real_out_of_service"]) if compared else None,
        "Supported": lambda row: None if replay.is_exact else percent(row["support"]),
    }
    for title, relation, columns in (
        ("Incidents", replay.incidents, incidents),
        ("Alarms", replay.alarms, alarms),
        ("Shared drops", replay.shared_drops, drops),
        ("Agents", replay.agents, agents),
    ):
        if section := table_section(title, relation, columns, most_rows):
            yield section


def table_section(
    title: str, relation: DuckDBPyRelation, columns: Cells, most_rows: int
) -> Section | None:
    """The first rows, without the columns that are empty in all of them."""
    rows = relation.limit(most_rows).to_dicts()
    if not rows:
        return None
    total = len(relation) if len(rows) == most_rows else len(rows)
    cells = {name: [cell(row) for row in rows] for name, cell in columns.items()}
    filled = {name: own for name, own in cells.items() if any(cell is not None for cell in own)}
    return Section(
        title,
        text=f"The first {len(rows)} of {total:,}." if total > len(rows) else "",
        blocks=[Table(list(filled), list(zip(*filled.values(), strict=True)))],
    )
