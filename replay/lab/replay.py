"""What a history would have led to under one choice of settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyRelation

from ...streams.settings import Settings, load_settings
from ..importers import ScoreOptions
from . import metrics
from .changes import Changes
from .clock import Clock
from .database import Database, script
from .engine import Job, Progress, run
from .history import Selection
from .incidents import Fault, given_incidents
from .metrics import Grade, Totals
from .report import Timeline
from .sources import Source, open_history
from .support import count_unobserved
from .timelines import timelines as draw
from .variant import REAL, Detail

_WEEK = 7 * 86_400
_SHORTEST_FOR_A_RATE = 3600


@dataclass(frozen=True)
class Replay:
    """It holds its own results, and stays good after its source is closed."""

    source: str
    changes: Changes
    detectors: Sequence[str]
    clock: Clock
    totals: Totals
    grade: Grade
    real_grade: Grade | None
    """Of what really happened. Only a log knows that."""
    timelines: Sequence[Timeline]
    caveats: Sequence[str]
    db: Database

    @property
    def decisions(self) -> DuckDBPyRelation:
        """Every change of state, in order. Isolations and restores come with their reason."""
        return self.db.sql("FROM decisions(0)")

    @property
    def announcements(self) -> DuckDBPyRelation:
        """The decisions and, among them, the shared drops, which may leave a state as it was."""
        return self.db.sql("FROM announcements(0)")

    @property
    def shared_drops(self) -> DuckDBPyRelation:
        """The alerts that name the judge, or whatever else the agents share, and isolate nobody."""
        return self.announcements.filter("cause IN ('judge', 'shared_drop')")

    @property
    def real_decisions(self) -> DuckDBPyRelation:
        return self.db.sql(f"FROM decisions({REAL})")

    @property
    def differences(self) -> DuckDBPyRelation:
        return self.db.view("differences")

    @property
    def alarms(self) -> DuckDBPyRelation:
        """The isolations, but for those made by hand."""
        return self.db.view("alarms")

    @property
    def agents(self) -> DuckDBPyRelation:
        return self.db.view("by_agent")

    @property
    def incidents(self) -> DuckDBPyRelation:
        return self.db.view("by_incident")

    @property
    def is_exact(self) -> bool:
        """A log under its own settings holds all that the monitor read, so it has no gaps."""
        return self.real_grade is not None and not self.changes

    @property
    def support(self) -> float:
        return 1.0 if self.is_exact else self.totals.support

    @property
    def alarms_a_week(self) -> float | None:
        """None for scores with no times, or that span less than an hour."""
        if self.clock is not Clock.TIME or self.totals.span < _SHORTEST_FOR_A_RATE:
            return None
        return self.grade.isolations * _WEEK / self.totals.span


def replay(
    source: Source = None,
    changes: Changes | None = None,
    selection: Selection | None = None,
    *,
    incidents: Sequence[Fault] | Path | str | None = None,
    timelines: int = 0,
    reasons: bool = False,
    options: ScoreOptions | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Replay:
    """With no `changes`, a log gives exactly the decisions that it led to.

    It is graded against `incidents`, or else those marked in the log, and draws the `timelines` of
    up to that many agents. With `reasons`, all its decisions are explained, not only the alerts.
    """
    settings, changes = settings or load_settings(), changes or {}
    selection = selection or Selection()
    with open_history(source, settings, selection.group, options, progress) as history:
        faults = history.incidents if incidents is None else given_incidents(incidents, options)
        detail = Detail.REASONS if reasons else Detail.CHANGES
        job = Job(history, settings, [changes], selection, faults, detail, timelines > 0, progress)
        results = run(job)
        if history.store and changes:
            count_unobserved(results.db, history.store)
        results.db.execute(script("replay"))
        grades = metrics.grades(results.db)
        return Replay(
            source=history.name,
            changes=changes,
            detectors=results.detectors,
            clock=results.clock,
            totals=metrics.totals(results.db),
            grade=grades[0],
            real_grade=grades[REAL] if history.is_log else None,
            timelines=draw(results, history.store, timelines) if timelines else (),
            caveats=results.caveats,
            db=results.db,
        )
