"""The window detector's threshold, from a stretch of healthy scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...streams.errors import BadInput
from ...streams.settings import Settings, load_settings
from ..importers import ScoreOptions
from .changes import apply_command
from .engine import Job, Progress, run
from .history import Selection
from .incidents import Fault, given_incidents
from .report import Command, Report, Section, Table
from .report.text import counted
from .sources import Source, open_history

FEWEST_SCORES = 20

_SPREADS = """
SELECT
    "group", agent, sum(healthy)::BIGINT AS scores, sum(total) / sum(healthy) AS mean,
    sqrt(greatest(sum(squares) - sum(total) * mean, 0) / (sum(healthy) - 1)) AS deviation
FROM signals
GROUP BY "group", ROLLUP (agent)
HAVING sum(healthy) >= $fewest AND (agent IS NOT NULL OR $whole_groups)
ORDER BY "group", agent NULLS FIRST
"""


@dataclass(frozen=True)
class Calibration:
    group: str
    agent: str | None
    """None for the whole group."""
    scores: int
    mean: float
    deviation: float
    threshold: float | None
    """None where it would not be above 0, so that no score could ever be low."""


def calibrate(
    source: Source = None,
    selection: Selection | None = None,
    *,
    sigmas: float = 2.5,
    incidents: Sequence[Fault] | Path | str | None = None,
    options: ScoreOptions | None = None,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> list[Calibration]:
    """The mean less `sigmas` standard deviations, of the selected scores outside any incident."""
    if not 0 < sigmas < math.inf:
        raise BadInput("--sigmas must be a number above 0")
    settings, selection = settings or load_settings(), selection or Selection()
    with open_history(source, settings, selection.group, options, progress) as history:
        faults = history.incidents if incidents is None else given_incidents(incidents, options)
        results = run(Job(history, settings, [], selection, faults, progress=progress))
    asked = {"fewest": FEWEST_SCORES, "whole_groups": selection.agent is None}
    calibrations: list[Calibration] = []
    for group, agent, scores, mean, deviation in results.db.sql(_SPREADS, params=asked).fetchall():
        # Rounded down, so that an agent which always scores the same is never low.
        threshold = math.floor(round(1000 * (mean - sigmas * deviation), 3)) / 1000
        usable = threshold if threshold > 0 else None
        calibrations.append(Calibration(group, agent, scores, mean, deviation, usable))
    if not calibrations:
        raise BadInput(
            f"it takes {FEWEST_SCORES} healthy scores to calibrate; choose a longer stretch"
        )
    return calibrations


def calibration_report(calibrations: Sequence[Calibration], sigmas: float) -> Report:
    chief = [each for each in calibrations if each.agent is None] or calibrations
    commands = [
        Command(apply_command({"detector": "window", "threshold": each.threshold}, each.group))
        if each.agent is None
        else Command(apply_command({"threshold": each.threshold}, each.group, each.agent))
        for each in chief
        if each.threshold
    ]
    rows = [
        [each.group, each.agent or "(all)", each.scores, each.mean, each.deviation, each.threshold]
        for each in calibrations
    ]
    table = Table(["Group", "Agent", "Scores", "Mean", "Deviation", "Threshold"], rows)
    sections = [Section("Thresholds", blocks=[table])]
    if commands:
        sections.append(Section("Put it live", blocks=commands))
    return Report(
        kind="Calibration",
        title=f"Calibrated on {counted(sum(each.scores for each in chief), 'healthy score')}",
        summary=f"Each threshold is the mean less {sigmas:g} standard deviations.",
        caveat="Where none is shown, the scores vary too much for any; use the adaptive detector."
        if any(each.threshold is None for each in calibrations)
        else "",
        sections=sections,
    )
