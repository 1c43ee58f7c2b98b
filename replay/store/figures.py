"""The six figures, and the digest of stops."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from .snapshot import Snapshot

STOP_CONDITIONS = ("low_confidence", "retry_limit", "human_required")

DOMINANT_SHARE = 0.7
DOMINANT_STOPS = 5


class Period(NamedTuple):
    group: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """The first moment that is left out."""


ALL_TIME = Period()


class Rejections(NamedTuple):
    tool: str
    decided: int
    denied: int
    expired: int

    @property
    def rate(self) -> float:
        return (self.denied + self.expired) / self.decided


class GuardRate(NamedTuple):
    kind: str
    enforced: bool
    """False for what a guard would have stopped, in `observe` mode."""
    runs: int
    rate: float
    """Of the runs that finished or were stopped."""


@dataclass(frozen=True)
class Figures:
    """A figure with nothing to count is None, never 0."""

    runs: int
    """Those that finished in the period."""
    success_rate: float | None
    median_approval_wait: float | None
    """Seconds from the request to people's last word on it."""
    rejections: Sequence[Rejections]
    guards: Sequence[GuardRate]
    mean_cost: float | None
    """In US dollars, over the model calls whose price is known."""
    unpriced_calls: int
    rollbacks: int


class Stops(NamedTuple):
    day: date
    """In UTC."""
    group: str
    step: str
    """The role or the tool, or else the step's number."""
    reason: str
    stops: int


@dataclass(frozen=True)
class Digest:
    stops: Sequence[Stops]
    advice: Sequence[str]


_WITHIN = """
($group::VARCHAR IS NULL OR "group" = $group)
AND ($since::TIMESTAMPTZ IS NULL OR coalesce(time, appended) >= $since)
AND ($until::TIMESTAMPTZ IS NULL OR coalesce(time, appended) < $until)
"""
_ENDED = f"FROM run_ends WHERE status <> 'suspended' AND {_WITHIN}"
_RUNS = f"SELECT count(*), avg((status = 'succeeded')::INT) {_ENDED}"
_COST = f"""
SELECT sum(cost), count(*) - count(cost)
FROM model_calls SEMI JOIN ({_ENDED}) USING ("group", run)
"""
_DECIDED = f"""
FROM case_changes
WHERE kind = 'approval' AND previous = 'pending' AND state IN ('approved', 'denied', 'expired')
AND {_WITHIN}
"""
_WAIT = f"SELECT median(waited) {_DECIDED} AND state <> 'expired'"
_REJECTIONS = f"""
SELECT tool, count(*), count_if(state = 'denied'), count_if(state = 'expired') {_DECIDED}
GROUP BY tool ORDER BY tool
"""
_GUARDS = f"""
WITH stopped AS (SELECT DISTINCT "group", run, reason, enforced FROM guard_stops WHERE {_WITHIN}),
unfinished AS (
    SELECT DISTINCT "group", run
    FROM stopped ANTI JOIN ({_ENDED}) USING ("group", run)
)
SELECT reason, enforced, count(*), (SELECT count(*) FROM unfinished)
FROM stopped GROUP BY reason, enforced ORDER BY count(*) DESC, reason, enforced
"""
_ROLLBACKS = f"""
SELECT count(*) FROM case_changes
WHERE kind = 'rollback' AND state = 'executed' AND dry_run IS NOT TRUE AND {_WITHIN}
"""
_STOPS = f"""
SELECT
    coalesce(time, appended)::DATE, "group", coalesce(role, tool, 'step ' || step, 'the run'),
    reason, count(*)
FROM guard_stops WHERE {_WITHIN} GROUP BY ALL ORDER BY ALL
"""

_REMEDIES = {
    "low_confidence": "give it better context, or split it into smaller steps",
    "retry_limit": "read its failed outputs, and mend its prompt or its rules",
    "human_required": "split the irreversible action from the work that needs no person",
}


def figures(db: Snapshot, period: Period = ALL_TIME) -> Figures:
    [(runs, success_rate)] = _rows(db, _RUNS, period)
    [(cost, unpriced)] = _rows(db, _COST, period)
    return Figures(
        runs=runs,
        success_rate=success_rate,
        median_approval_wait=_rows(db, _WAIT, period)[0][0],
        rejections=[Rejections(*row) for row in _rows(db, _REJECTIONS, period)],
        guards=[
            GuardRate(kind, enforced, stopped, stopped / (runs + unfinished))
            for kind, enforced, stopped, unfinished in _rows(db, _GUARDS, period)
        ],
        mean_cost=None if cost is None else cost / runs,
        unpriced_calls=unpriced,
        rollbacks=_rows(db, _ROLLBACKS, period)[0][0],
    )


def digest(db: Snapshot, period: Period = ALL_TIME) -> Digest:
    """Stops by day, step and reason, and what they suggest."""
    stops = [Stops(*row) for row in _rows(db, _STOPS, period)]
    [(runs, _)] = _rows(db, _RUNS, period)
    return Digest(stops, list(_advice(stops, runs)))


def _advice(stops: Sequence[Stops], runs: int) -> Iterator[str]:
    if runs and not any(each.reason in STOP_CONDITIONS for each in stops):
        yield (
            f"No stop condition was met in {runs:,} {'run' if runs == 1 else 'runs'}. The "
            "confidence floor may be too loose: check that steps report a confidence, and try a "
            "higher confidence_floor."
        )
    by_step: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for each in stops:
        # A kill is an operator's doing, and says nothing of the step at which it arrived.
        if each.reason != "killed":
            by_step[each.group, each.step][each.reason] += each.stops
    for (group, step), reasons in sorted(by_step.items()):
        [(reason, count)] = reasons.most_common(1)
        if count >= max(DOMINANT_STOPS, DOMINANT_SHARE * reasons.total()):
            remedy = _REMEDIES.get(reason, "read the audit trail of a stopped run")
            yield (
                f"{reason} caused {count:,} of the {reasons.total():,} stops at {step} in {group}. "
                f"The step may be badly designed: {remedy}."
            )


def _rows(db: Snapshot, query: str, period: Period) -> list[tuple[Any, ...]]:
    return db.db.execute(query, period._asdict()).fetchall()
