"""Which logged runs another step cap, cost cap or confidence floor would have stopped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from duckdb import DuckDBPyRelation
from pydantic import ValidationError

from ...detectors.guards import over_cost, over_steps, under_floor
from ...streams.errors import BadInput, BadSettings, describe
from ...streams.settings import Settings, load_settings
from ...streams.settings.brakes import GuardSettings
from .database import Columns, Database, insert_parts, scratch_database, script
from .grid import Grid
from .history import Selection
from .replay_report import Cells, table_section
from .report import Report, Section, Table
from .report.text import counted
from .sources import Source, open_history

T = TypeVar("T")


class _Guard(NamedTuple):
    rule: Callable[[Any, Any], str | None]
    measure: str
    """A column of `sql/runs.sql`."""
    status: str


_GUARDS = {
    "max_steps": _Guard(over_steps, "steps", "step_limit_exceeded"),
    "cost_per_run": _Guard(over_cost, "cost", "cost_limit_exceeded"),
    "confidence_floor": _Guard(under_floor, "confidence", "low_confidence"),
}

_STOPS = """
CREATE TABLE stops (
    "limit" VARCHAR, "group" VARCHAR, run VARCHAR, started TIMESTAMPTZ, status VARCHAR, why VARCHAR
)
"""


@dataclass
class Limit:
    name: str
    value: float
    stopped: int = 0
    had_succeeded: int = 0
    """Of the runs that it stops."""
    unknown: int = 0
    """Runs short of it that this guard really cut off, or whose cost has calls with no price."""

    @property
    def label(self) -> str:
        return f"{self.name}={self.value:g}"


@dataclass(frozen=True)
class GuardReplay:
    runs: int
    limits: Sequence[Limit]
    db: Database

    @property
    def stops(self) -> DuckDBPyRelation:
        """A row for each limit and run that it stops, with the run's real status."""
        return self.db.sql("FROM stops ORDER BY status = 'succeeded' DESC, started, \"limit\"")


def split_guards(changes: Mapping[str, T]) -> tuple[dict[str, T], dict[str, T]]:
    """The health settings, and the guard limits. A question is about one or the other."""
    guards = {name: value for name, value in changes.items() if name in GuardSettings.model_fields}
    health = {name: value for name, value in changes.items() if name not in guards}
    if health and guards:
        raise BadSettings(
            f"{min(guards)} is a guard limit and {min(health)} is not; try them in two commands"
        )
    return health, guards


def replay_guards(
    source: Source,
    limits: Grid,
    selection: Selection | None = None,
    *,
    settings: Settings | None = None,
) -> GuardReplay:
    """Tries each value of each limit on its own, as in `{"max_steps": [8, 20]}`."""
    tried = [Limit(name, _checked(name, value)) for name in limits for value in limits[name]]
    selection = selection or Selection()
    if selection.tasks:
        raise BadInput("choose the runs for guard limits with --since and --until, not --tasks")
    since, until = selection.bounds
    asked = {"group": selection.group, "agent": selection.agent, "since": since, "until": until}
    db, count = scratch_database(), 0
    db.execute(_STOPS)
    with open_history(source or "log", settings or load_settings(), selection.group) as history:
        if not history.store:
            raise BadInput(
                f"guard limits need the runs in a log, and {history.name} has only scores"
            )
        for batch in history.store.sql(script("runs"), asked).to_arrow_reader(100_000):
            count += len(batch)
            insert_parts(db, "stops", (_apply(limit, batch) for limit in tried))
    if not count:
        raise BadInput("the log has no such runs")
    return GuardReplay(count, tried, db)


def _checked(name: str, value: object) -> float:
    if name not in _GUARDS:
        raise BadSettings(f"{name} cannot be replayed; of the guards, {', '.join(_GUARDS)} can")
    try:
        return getattr(GuardSettings.model_validate({name: value}), name)
    except ValidationError as error:
        raise BadSettings(f"wrong setting: {describe(error)}") from None


def _apply(limit: Limit, runs: Any) -> Columns:
    """Counts these runs towards the limit's figures, and returns those that it stops."""
    guard = _GUARDS[limit.name]
    findings = [guard.rule(measure, limit.value) for measure in runs[guard.measure].to_pylist()]
    for finding, status, unpriced in zip(
        findings, runs["status"].to_pylist(), runs["unpriced"].to_pylist(), strict=True
    ):
        if finding:
            limit.stopped += 1
            limit.had_succeeded += status == "succeeded"
        else:
            limit.unknown += status == guard.status or (unpriced and guard.measure == "cost")
    stopped = runs.filter([finding is not None for finding in findings])
    why = [finding.partition(";")[0] for finding in findings if finding]
    columns = {name: stopped[name] for name in ("group", "run", "started", "status")}
    return columns | {"limit": [limit.label] * len(why), "why": why} if why else {}


def guards_report(replay: GuardReplay, most_rows: int = 200) -> Report:
    rows = [[each.label, each.stopped, each.had_succeeded, each.unknown] for each in replay.limits]
    limits = Section(
        "Guard limits",
        f"Each is tried on its own, on {counted(replay.runs, 'run')}. The log cannot tell for a "
        "run that this guard really cut off sooner, or that has a model call with no price.",
        [Table(["Limit", "Would stop", "Of which had succeeded", "Cannot tell"], rows)],
    )
    columns: Cells = {
        "Limit": lambda row: row["limit"],
        "Group": lambda row: row["group"],
        "Run": lambda row: row["run"],
        "Started": lambda row: row["started"],
        "Really": lambda row: row["status"] or "unfinished",
        "Why": lambda row: row["why"],
    }
    stops = table_section("Runs that would have been stopped", replay.stops, columns, most_rows)
    only, *others = replay.limits
    return Report(
        kind="Replay",
        title=f"Tried {counted(len(rows), 'guard limit')}"
        if others
        else f"{only.label} would have stopped {only.stopped:,} of {counted(replay.runs, 'run')}",
        sections=[limits, stops] if stops else [limits],
    )
