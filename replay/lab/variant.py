"""Decides admitted scores under one choice of settings, with the live monitor's own code."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa

from ...detectors.machine import Detector
from ...detectors.records import AGENT, CAUSES, ISOLATED, JUDGE, SHARED_DROP, Records
from ...streams.events.health import Override, SettingsInForce
from ...streams.health.announce import reason
from ...streams.health.monitor import Monitor
from ...streams.health.scores import Scores
from ...streams.settings.health import GroupHealth
from .changes import Changes, changed
from .database import Columns
from .intake import Intake, Piece
from .places import Places, Rows

REAL = -1
"""The number of the variant that really happened."""


class Detail(IntEnum):
    TURNS = 0
    """Only isolations and restores are kept, and none is explained."""
    CHANGES = 1
    """Every decision is kept. Those that raise an alert are explained."""
    REASONS = 2
    """Every change of state is explained too, which can double a replay's time."""


class Variant:
    def __init__(
        self, number: int, changes: Changes, catalog: Mapping[str, Detector], detail: Detail
    ) -> None:
        self._number, self._changes, self._catalog = number, changes, catalog
        self._detail = detail
        self._settings: dict[str, GroupHealth] = {}
        self._monitors: dict[Intake, Monitor] = {}

    @property
    def detectors(self) -> set[str]:
        """Those that have decided so far."""
        return {settings.health.detector for settings in self._settings.values()}

    def decide(self, pieces: Sequence[Piece], places: Places) -> Columns:
        """Rows for the table `moves`."""
        made: list[bytes] = []
        rows: list[Rows] = []
        keys: list[int] = []
        reasons: list[str] = []
        for intake, item, piece_rows in pieces:
            monitor = self._monitor(intake)
            if isinstance(item, Scores):
                decisions, override = monitor.decide(item), None
            elif isinstance(override := item.event, Override):
                decisions = monitor.override(override.agent, override.action)
            else:
                assert isinstance(item.event, SettingsInForce)
                monitor.configure(self._changed(item.event.settings), self._catalog)
                continue
            if not self._detail:
                decisions = decisions.compress(_turns(decisions))
            if len(decisions):
                made.append(decisions.tobytes())
                rows.append(piece_rows[decisions["row"]])
                keys.append(intake.first_key)
                if self._detail:
                    explained = decisions[self._to_explain(decisions)]
                    reasons += (reason(monitor, one, override) for one in explained)
        return self._moves(np.frombuffer(b"".join(made), AGENT), rows, keys, reasons, places)

    def _moves(
        self,
        decisions: Records,
        rows: list[Rows],
        keys: list[int],
        reasons: list[str],
        places: Places,
    ) -> Columns:
        if not rows:
            return {}
        causes = np.concatenate(rows)
        key = np.repeat(keys, [len(own) for own in rows]) + decisions["seat"]
        columns: Columns = {"variant": np.full(len(key), self._number), "key": key}
        columns |= {name: decisions[name] for name in ("previous", "state")}
        if self._detail:
            columns |= {
                name: decisions[name] for name in ("channel", "evidence", "limit", "threshold")
            }
            columns["cause"] = pa.array(CAUSES).take(decisions["cause"].copy())
            wanted = self._to_explain(decisions)
            explained = pa.array(wanted.cumsum() - 1, pa.int64(), mask=~wanted)
            columns["reason"] = pa.array(reasons, pa.string()).take(explained)
            columns |= places.label(causes)
        return columns | places.locate(causes)

    def _to_explain(self, decisions: Records) -> Records:
        shared = (decisions["cause"] == JUDGE) | (decisions["cause"] == SHARED_DROP)
        if self._detail is Detail.REASONS:
            return shared | (decisions["state"] != decisions["previous"])
        return shared | _turns(decisions)

    def _monitor(self, intake: Intake) -> Monitor:
        if monitor := self._monitors.get(intake):
            monitor.follow(intake.admitter)
        else:
            monitor = intake.admitter.under(self._changed(intake.first_settings), self._catalog)
            self._monitors[intake] = monitor
        return monitor

    def _changed(self, settings: GroupHealth) -> GroupHealth:
        if settings.as_json not in self._settings:
            self._settings[settings.as_json] = changed(settings, self._changes)
        return self._settings[settings.as_json]


def real_moves(pieces: Sequence[Piece], places: Places) -> Columns:
    """What these scores and overrides really caused, as rows for the table `moves`."""
    found: list[Records] = []
    rows: list[Rows] = []
    keys: list[Rows] = []
    for intake, item, piece_rows in pieces:
        if not (intake.reality.agents and len(piece_rows)):
            continue
        offsets = item.envelopes["offset"] if isinstance(item, Scores) else np.array([item.offset])
        decisions = intake.reality.between(offsets[0], offsets[-1])
        if len(decisions):
            seats = {agent: seat for seat, agent in enumerate(intake.admitter.agents)}
            seat = np.array([seats.get(name, -1) for name in intake.reality.agents])[
                decisions["agent"]
            ]
            found.append(decisions[seat >= 0])
            rows.append(piece_rows[offsets.searchsorted(found[-1]["offset"])])
            keys.append(intake.first_key + seat[seat >= 0])
    if not found:
        return {}
    decisions, key = np.concatenate(found), np.concatenate(keys)
    columns: Columns = {"variant": np.full(len(key), REAL), "key": key}
    columns |= {name: decisions[name] for name in ("previous", "state")}
    causes = np.concatenate(rows)
    return columns | places.locate(causes) | places.label(causes)


def _turns(decisions: Records) -> Records:
    """Which decisions take an agent out of service or put it back."""
    return (decisions["state"] >= ISOLATED) != (decisions["previous"] >= ISOLATED)
