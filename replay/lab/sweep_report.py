"""A sweep, put into words, tables and a frontier."""

from collections.abc import Iterator

from .changes import apply_command
from .clock import Clock
from .replay_report import SUPPORT_NOTE
from .report import Choice, Command, Figure, Frontier, Report, Section, Table
from .report.text import counted, percent, show
from .sweep import Sweep, Trial

_ENOUGH_INCIDENTS = 5


def sweep_report(sweep: Sweep, most_rows: int = 200) -> Report:
    best, incidents = sweep.recommended, sweep.trials[0].grade.incidents
    caveats = [*sweep.caveats]
    if not incidents:
        caveats.append(
            "No incident is known, so no alarm can be called true or false. Give --incidents, or "
            "mark some with sickbay incident mark."
        )
    elif incidents < _ENOUGH_INCIDENTS:
        caveats.append(
            f"This rests on {counted(incidents, 'incident')}, so the best settings may fit the "
            "past better than they will the future."
        )
    sections = [Section("Frontier" if incidents else "The cost of alarms", blocks=[_chart(sweep)])]
    if best and best.changes:
        command = Command(apply_command(best.changes, sweep.group))
        sections.append(Section("Put it live", "It takes effect with no restart.", [command]))
    if sweep.timelines:
        sections.append(Section("Under the recommended settings", blocks=sweep.timelines))
    sections.append(_results(sweep, most_rows))
    return Report(
        kind="Sweep",
        title=_headline(best),
        summary=(
            f"Tried {counted(len(sweep.trials) - 1, 'choice')} of settings on "
            f"{counted(sweep.totals.scores, 'score')} of {sweep.source}. {_grounds(sweep)}"
        ),
        caveat=" ".join(caveats),
        figures=[*_figures(sweep, best)] if best else [],
        sections=sections,
    )


def _headline(best: Trial | None) -> str:
    if not best:
        return "Nothing to recommend"
    return f"Recommended: {best.label}" if best.changes else "Recommended: keep the settings"


def _grounds(sweep: Sweep) -> str:
    best, graded = sweep.recommended, sweep.trials[0].grade.incidents
    budget = f"the budget, which allows {show(sweep.allowance)} false alarms in this history"
    if not best:
        if graded:
            return "None caught an incident."
        return f"Each raises no alarm at all, or goes over {budget}."
    if not (graded or best.suspect):
        return f"The present settings raise no alarm, and all that do go over {budget}."
    if not graded:
        return f"This is the most sensitive that keeps all its alarms within {budget}."
    if best.suspect > sweep.allowance:
        return f"None catches an incident within {budget}; this is the quietest that catches one."
    return f"This is the fastest within {budget}."


def _figures(sweep: Sweep, best: Trial) -> Iterator[Figure]:
    now, then = (_cells(sweep, trial) for trial in (best, sweep.trials[0]))
    for name in ("Caught", "Mean delay", "False alarms", "Alarms", "Out of service"):
        if name in now:
            yield Figure(name, now[name], f"unchanged: {show(then[name])}" if best.changes else "")
    yield Figure("Supported", percent(sweep.totals.support), SUPPORT_NOTE)


def _results(sweep: Sweep, most_rows: int) -> Section:
    """The trials that matter most, listed from the quietest."""
    best = sweep.recommended
    rest = sorted(sweep.trials, key=lambda trial: abs(trial.suspect - sweep.allowance))
    by_interest = [trial for trial in (best, sweep.trials[0], *sweep.frontier, *rest) if trial]
    listed = list({trial.label: trial for trial in by_interest}.values())[:most_rows]
    listed.sort(key=lambda trial: (trial.suspect, trial.grade.delay or 0))
    rows = [{"Settings": trial.label, **_cells(sweep, trial)} for trial in listed]
    table = Table(
        columns=[*rows[0]],
        rows=[[*row.values()] for row in rows],
        highlighted=listed.index(best) if best else None,
        details=("Per 1,000", "Then isolated", "Early restores", "Restore delay"),
    )
    more = f" and {len(sweep.trials) - len(rows):,} more" if len(rows) < len(sweep.trials) else ""
    return Section("Results", f"The view sweeps of sickbay sql has these{more}.", [table])


def _cells(sweep: Sweep, trial: Trial) -> dict[str, object]:
    grade, length = trial.grade, sweep.clock.length
    out = {"Out of service": percent(grade.share_out_of_service)}
    if not grade.incidents:
        return {"Alarms": grade.isolations, **out}
    return {
        "Caught": f"{grade.caught:,} of {grade.incidents:,}",
        "Mean delay": length(grade.delay),
        "False alarms": grade.false_isolations,
        "Per 1,000": grade.false_per_1000,
        "Then isolated": percent(grade.share_isolated),
        "Early restores": grade.early_restores,
        "Restore delay": length(grade.restore_delay),
        **out,
    }


def _chart(sweep: Sweep) -> Frontier:
    timed, graded = sweep.clock is Clock.TIME, sweep.trials[0].grade.incidents
    choices: list[Choice] = []
    for trial in sweep.trials:
        grade = trial.grade
        x = (grade.false_per_1000 or 0) if graded else grade.isolations
        y = (
            (grade.delay or 0) / (60 if timed else 1)
            if graded
            else 100 * grade.share_out_of_service
        )
        choices.append(Choice(trial.label, x, y, highlighted=trial is sweep.recommended))
    if not graded:
        return Frontier(choices, "Alarms", "Percent of the time out of service")
    return Frontier(choices, y_label=f"{'Minutes' if timed else 'Tasks'} to isolation")
