"""Each agent's last scores, read once from the whole store and then only from its end."""

from datetime import datetime, timedelta
from typing import NamedTuple

from ..replay.store import Snapshot
from ..streams.brakes.keyed import moment
from ..streams.events.health import Review, Route, SettingsInForce
from ..streams.events.runs import ModelCall
from ..streams.settings.health import GroupHealth

KEPT = 40
# Partitions reach the store a little out of step, so each look goes back over the last one.
_OVERLAP = timedelta(seconds=10)
_BEGINNING = moment(0)

_SCORES = f"""
SELECT "group", agent, signal, any_value(role), bool_or(standby), max(epoch_ms(appended)),
    max_by("offset", "offset", {KEPT}),
    max_by((coalesce(score, rules), failed, mode = 'takeover'), "offset", {KEPT})
FROM reviews WHERE appended >= ? AND coalesce(score, rules) IS NOT NULL GROUP BY ALL
"""
_COUNT_SINCE = "SELECT count(*) FROM raw('review') WHERE appended >= ?"
_SIMULATED = """
SELECT "group", bool_or(simulated), max(epoch_ms(appended))
FROM model_calls WHERE appended >= ? GROUP BY ALL
"""
_CHANGES = """
SELECT "group", agent, max(epoch_ms(appended)) FROM decisions
WHERE state IN ('NORMAL', 'WATCH') OR previous IN ('NORMAL', 'WATCH') GROUP BY ALL
"""
_SETTINGS = 'SELECT "group", arg_max(settings, "offset") FROM settings_in_force GROUP BY ALL'

Key = tuple[str, str]
"""A group and an agent."""


class Recent(NamedTuple):
    signal: str
    role: str | None
    standby: bool
    last: datetime
    scores: dict[int, tuple[float, bool | None, bool]]
    """By offset, oldest first: the value, whether it failed, and whether it was a takeover's."""


class RecentHistory:
    """One thread refreshes it, and any may read it."""

    def __init__(self) -> None:
        self.changed: dict[Key, datetime] = {}
        """When each agent entered its state or, if it is out, left service."""
        self.settings: dict[str, GroupHealth] = {}
        self.simulated: frozenset[str] = frozenset()
        """The groups that have called a simulated model."""
        self._signals: dict[Key, dict[str, Recent]] = {}
        self._counts: dict[type, int] = {}
        self._scores_from = self._calls_from = _BEGINNING
        self._earlier_scores = 0

    def signals(self, route: Route) -> list[Recent]:
        """The signal behind the agent's state comes first."""
        own = self._signals.get((route.group, route.agent), {}).values()
        return sorted(own, key=lambda r: (r.signal != route.signal, r.signal != "score", r.signal))

    def refresh(self, db: Snapshot) -> None:
        for model, read in (
            (SettingsInForce, self._read_settings),
            (Route, self._read_changes),
            (Review, self._read_scores),
            (ModelCall, self._read_calls),
        ):
            if (count := db.count(model)) != self._counts.get(model, 0):
                read(db)
                self._counts[model] = count

    def _read_settings(self, db: Snapshot) -> None:
        rows = db.sql(_SETTINGS).fetchall()
        parsed = {text: GroupHealth.model_validate_json(text) for text in {row[1] for row in rows}}
        self.settings = {group: parsed[text] for group, text in rows}

    def _read_changes(self, db: Snapshot) -> None:
        self.changed = {(g, a): moment(at) for g, a, at in db.sql(_CHANGES).fetchall()}

    def _read_scores(self, db: Snapshot) -> None:
        if self._count_earlier(db) != self._earlier_scores:
            # A partition was further behind than the overlap, as when the store is rebuilt.
            self._scores_from = _BEGINNING
        rows = db.db.execute(_SCORES, [self._scores_from]).fetchall()
        for group, agent, signal, role, standby, last, offsets, values in rows:
            own = self._signals.get((group, agent), {})
            known = own[signal].scores if signal in own else {}
            scores = sorted((known | dict(zip(offsets, values, strict=True))).items())[-KEPT:]
            recent = Recent(signal, role, standby, moment(last), dict(scores))
            self._signals[group, agent] = own | {signal: recent}
            self._scores_from = max(self._scores_from, recent.last - _OVERLAP)
        self._earlier_scores = self._count_earlier(db)

    def _count_earlier(self, db: Snapshot) -> int:
        [(later,)] = db.db.execute(_COUNT_SINCE, [self._scores_from]).fetchall()
        return db.count(Review) - later

    def _read_calls(self, db: Snapshot) -> None:
        rows = db.db.execute(_SIMULATED, [self._calls_from]).fetchall()
        self.simulated |= {group for group, simulated, _ in rows if simulated}
        self._calls_from = max([self._calls_from, *(moment(at) - _OVERLAP for *_, at in rows)])
