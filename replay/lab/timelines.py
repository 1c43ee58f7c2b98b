"""Timelines for the agents about which a replay has most to say."""

from typing import Any

from ...detectors.limits import MAX_AGENTS
from ..store import Snapshot
from .clock import Clock, task_numbers
from .engine import Results
from .report import Timeline
from .variant import REAL

_MOST_POINTS = 20_000

_NOTABLE = """
SELECT key, "group", agent, first, last
FROM agents LEFT JOIN (
    SELECT
        key, count(*) FILTER (variant = 0) AS replayed, count(*) FILTER (variant = -1) AS real
    FROM spells WHERE alarm GROUP BY key
) USING (key)
WHERE scores > 0 AND first IS NOT NULL
ORDER BY
    key IN (SELECT key FROM struck JOIN faults USING (id) WHERE agent IS NOT NULL) DESC,
    $compared AND replayed <> real DESC NULLS LAST, replayed + real DESC NULLS LAST, key
LIMIT $count
"""

# The signal that caused the agent's latest isolation, or else its busiest.
_SIGNAL = """
SELECT signal FROM signals WHERE key = $key
ORDER BY
    channel = (SELECT arg_max(channel, position) FROM moves WHERE key = $key AND state = 2) DESC,
    scores DESC, signal
"""

_SCORES = f"""
SELECT place, value FROM (
    FROM sample WHERE key = $key AND signal = $signal AND place + value IS NOT NULL
    ORDER BY lot LIMIT {_MOST_POINTS}
) ORDER BY place
"""

_MARKS = f"""
SELECT list(place), CASE
    WHEN key = $key THEN 'Probe' WHEN mode = 'takeover' THEN 'Takeover' ELSE 'Standby' END AS lane
FROM sample
WHERE place IS NOT NULL AND key // {MAX_AGENTS} = $key // {MAX_AGENTS} AND if(
    key = $key,
    mode = 'probe',
    standby AND mode IN ('live', 'takeover')
        AND role = (SELECT any_value(role) FROM sample WHERE key = $key AND NOT standby)
)
GROUP BY lane
"""

_MOVES = """
SELECT place, state_name(state), threshold FROM moves
WHERE key = $key AND variant = $variant AND place IS NOT NULL ORDER BY position, "offset"
"""

_RUNS = f"""
SELECT run AS task, epoch(coalesce(time, appended)) AS seconds, status = 'succeeded' AS succeeded
FROM run_ends WHERE "group" = $group AND status NOT IN ('cancelled', 'suspended')
ORDER BY hash(run) LIMIT {_MOST_POINTS}
"""


def timelines(results: Results, store: Snapshot | None, count: int) -> list[Timeline]:
    """With the `store` of a log, they also show what really happened."""
    notable = results.db.sql(_NOTABLE, params={"count": count, "compared": store is not None})
    return [_timeline(results, store, *agent) for agent in notable.fetchall()]


def _timeline(
    results: Results,
    store: Snapshot | None,
    key: int,
    group: str,
    agent: str,
    first: float,
    last: float,
) -> Timeline:
    def ask(query: str, **params: object) -> list[Any]:
        return results.db.sql(query, params={"key": key, **params}).fetchall()

    (signal,), *_ = ask(_SIGNAL)
    replayed = ask(_MOVES, variant=0)
    lanes = {"Replayed": replayed} | ({"Real": ask(_MOVES, variant=REAL)} if store else {})
    marks = {lane: places for places, lane in ask(_MARKS)}
    incidents = ask('SELECT start, "end" FROM struck WHERE key = $key ORDER BY start')
    success = _success(store, group, results.clock) if store else []
    return Timeline(
        title=f"{group} / {agent}" + ("" if signal == "score" else f" / {signal}"),
        axis="time" if results.clock is Clock.TIME else "task",
        fault=_steps(incidents, results.clock.tick),
        fault_label="Incident",
        success_label="Run status",
        scores=ask(_SCORES, signal=signal),
        threshold=[(place, threshold) for place, _, threshold in replayed],
        states={lane: [(place, state) for place, state, _ in own] for lane, own in lanes.items()},
        marks={lane: marks[lane] for lane in ("Standby", "Takeover", "Probe") if lane in marks},
        success=[(place, won) for place, won in success if first <= place <= last + 1],
    )


def _steps(incidents: list[tuple[float, float]], tick: int) -> list[tuple[float, float]]:
    steps: list[tuple[float, float]] = []
    for start, end in incidents:
        if steps and start <= steps[-1][0]:
            steps[-1] = (max(steps[-1][0], end + tick), 0)
        else:
            steps += [(start, 1), (end + tick, 0)]
    return steps


def _success(store: Snapshot, group: str, clock: Clock) -> list[tuple[float, float]]:
    runs: Any = store.sql(_RUNS, {"group": group}).to_arrow_table()
    places = runs["seconds"].to_pylist() if clock is Clock.TIME else task_numbers(runs).tolist()
    return sorted(zip(places, runs["succeeded"].to_pylist(), strict=True))
