"""One history under many choices of settings, and which of them to put live."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyRelation

from ...streams.errors import BadSettings
from ...streams.events.health import SettingsInForce
from ...streams.health.catalog import catalog
from ...streams.settings import Settings, load_settings
from ...streams.settings.health import GroupHealth, HealthSettings
from ..importers import ScoreOptions
from ..store import save_table
from . import metrics
from .changes import Changes, Mismatch, changed, spelled
from .clock import Clock
from .database import Database
from .engine import Job, Progress, Results, run
from .grid import Grid, combinations
from .history import History, Selection
from .incidents import Fault, given_incidents
from .metrics import Grade, Totals
from .pareto import unbeaten
from .report import Timeline
from .sources import Source, open_history
from .support import count_unobserved
from .timelines import timelines as draw
from .variant import Detail

_MONTH = 30 * 86_400


@dataclass(frozen=True)
class Trial:
    changes: Changes
    grade: Grade

    @property
    def label(self) -> str:
        return spelled(self.changes) or "unchanged"

    @property
    def suspect(self) -> int:
        """The isolations that count against the budget: with no incidents to go by, all."""
        false = self.grade.false_isolations
        return self.grade.isolations if false is None else false


@dataclass(frozen=True)
class Sweep:
    source: str
    group: str | None
    trials: Sequence[Trial]
    """The first is the history's own settings, and the rest are in the grid's order."""
    recommended: Trial | None
    allowance: float
    """How many false isolations the budget allows in this history."""
    clock: Clock
    totals: Totals
    """Under the recommended settings."""
    timelines: Sequence[Timeline]
    """Under the recommended settings."""
    caveats: Sequence[str]
    db: Database

    @property
    def results(self) -> DuckDBPyRelation:
        """A row for each trial."""
        return self.db.table("results")

    @property
    def frontier(self) -> list[Trial]:
        """The trials that no other beats on both false isolations and delay, quietest first."""
        return _frontier(self.trials, self.recommended)

    def save(self, settings: Settings | None = None) -> None:
        """Adds the results to the view `sweeps` of `sickbay sql`."""
        save_table(settings or load_settings(), "sweeps", self.results.to_arrow_table())


def sweep(
    source: Source = None,
    grid: Grid | Sequence[Changes] | None = None,
    selection: Selection | None = None,
    *,
    incidents: Sequence[Fault] | Path | str | None = None,
    budget: float | None = None,
    timelines: int = 0,
    options: ScoreOptions | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Tries every combination in a grid, or each of a list of changes, in one pass.

    The `budget` is in false isolations per 1,000 healthy scores. By default it is the tighter of
    the settings `false_per_1000` and `false_per_month`.
    """
    settings, selection = settings or load_settings(), selection or Selection()
    wanted = (
        list(grid)
        if isinstance(grid, Sequence)
        else combinations(grid or {}, catalog(settings.detectors))
    )
    own = settings.group_health(selection.group or "")
    with open_history(source, settings, selection.group, options, progress) as history:
        variants, mismatched = _workable(wanted, _latest_settings(history) or [own])
        faults = history.incidents if incidents is None else given_incidents(incidents, options)
        job = Job(history, settings, variants, selection, faults, progress=progress)
        results = run(job)
        grades = metrics.grades(results.db)
        trials = [Trial(changes, grades[number]) for number, changes in enumerate(variants)]
        allowance = _allowance(results, own.health, budget)
        best = _recommend(trials, allowance)
        if history.store and best:
            count_unobserved(results.db, history.store, trials.index(best))
        drawn: list[Timeline] = []
        if timelines and best:
            closer = replace(job, variants=[best.changes], detail=Detail.CHANGES, sampled=True)
            drawn = draw(run(closer), history.store, timelines)
    _tabulate(results, history.name, trials, best)
    caveats = [*results.caveats]
    if mismatched:
        caveats.append(f"Left out, as they could never isolate: {mismatched} of the combinations.")
    return Sweep(
        source=history.name,
        group=selection.group,
        trials=trials,
        recommended=best,
        allowance=allowance,
        clock=results.clock,
        totals=metrics.totals(results.db),
        timelines=drawn,
        caveats=caveats,
        db=results.db,
    )


def _latest_settings(history: History) -> list[GroupHealth]:
    latest = {
        group: control.event.settings
        for group, controls in history.controls.items()
        for control in controls
        if isinstance(control.event, SettingsInForce)
    }
    return list({settings.as_json: settings for settings in latest.values()}.values())


def _workable(wanted: list[Changes], bases: list[GroupHealth]) -> tuple[list[Changes], int]:
    """No change, and then the combinations that can fire. Also, how many cannot."""
    variants: list[Changes] = [{}]
    mismatches: list[Mismatch] = []
    for changes in filter(None, wanted):
        try:
            for base in bases:
                changed(base, changes)
            variants.append(changes)
        except Mismatch as mismatch:
            mismatches.append(mismatch)
    if mismatches and len(variants) == 1:
        raise mismatches[0]
    return variants, len(mismatches)


def _allowance(results: Results, health: HealthSettings, budget: float | None) -> float:
    if budget is not None and not budget >= 0:
        raise BadSettings("the budget of false isolations cannot be negative")
    healthy, service = results.db.sql("SELECT healthy, service FROM totals").fetchall()[0]
    if budget is not None:
        return budget * healthy / 1000
    monthly = health.false_per_month * service / _MONTH if results.clock is Clock.TIME else math.inf
    return min(health.false_per_1000 * healthy / 1000, monthly)


def _recommend(trials: Sequence[Trial], allowance: float) -> Trial | None:
    """The fastest within the budget or, if none within it catches anything, the quietest.

    With no incidents, it is the most sensitive that keeps all its isolations within the budget.
    Other settings that never isolate may just be deaf, so they are not recommended.
    Ties go to the earlier trial, and so to leaving things as they are.
    """
    within = [trial for trial in trials if trial.suspect <= allowance]
    if not trials[0].grade.incidents:
        proven = (trial for trial in within if trial.suspect or not trial.changes)
        return max(proven, key=lambda t: (t.suspect, -t.grade.out_of_service), default=None)
    fast = [trial for trial in within if trial.grade.caught]
    if fast:
        return min(fast, key=lambda t: (t.grade.delay, t.suspect, t.grade.early_restores))
    catching = (trial for trial in trials if trial.grade.caught)
    return min(catching, key=lambda t: (t.suspect, t.grade.delay), default=None)


def _frontier(trials: Sequence[Trial], best: Trial | None) -> list[Trial]:
    graded = sorted((t for t in trials if t.grade.incidents), key=lambda trial: trial is not best)
    return [graded[n] for n in unbeaten([(t.suspect, t.grade.delay or 0) for t in graded])]


def _tabulate(results: Results, source: str, trials: Sequence[Trial], best: Trial | None) -> None:
    frontier, now = _frontier(trials, best), datetime.now(UTC)
    rows = [
        {
            "swept": now,
            "source": source,
            "settings": trial.label,
            "changes": json.dumps(dict(trial.changes)),
            "recommended": trial is best,
            "on_frontier": trial in frontier,
            "unit": results.clock.unit,
            "variant": variant,
        }
        for variant, trial in enumerate(trials)
    ]
    results.db.register("trials", pa.Table.from_pylist(rows))
    results.db.execute(
        "CREATE TABLE results AS "
        "SELECT * EXCLUDE variant FROM trials JOIN grades USING (variant) ORDER BY variant"
    )
