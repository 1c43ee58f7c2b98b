from datetime import UTC, date, datetime

import pytest
from support.store import write

from sickbay.replay import Period, connect, digest, figures
from sickbay.streams.events.brakes import GuardStop
from sickbay.streams.events.inbox import CaseChanged
from sickbay.streams.events.runs import ModelCall, RunFinished, RunStarted


def on(day):
    return datetime(2026, 3, day, 23, 30, tzinfo=UTC)


def finished(run, status="succeeded", group="g", day=1):
    return RunFinished(group=group, run=run, status=status, time=on(day), id=run)


def call(run, cost):
    return ModelCall(group="g", run=run, model="m", cost=cost, seconds=1)


def stop(run, reason, day=1, **fields):
    return GuardStop(group="g", run=run, reason=reason, message="", time=on(day), **fields)


def case(state, waited=0, tool="pay", kind="approval", previous="pending", **fields):
    usual = {"group": "g", "case_id": "c", "run": "r", "revision": 1}
    return CaseChanged(
        kind=kind, state=state, previous=previous, waited=waited, tool=tool, **usual, **fields
    )


def test_the_six_figures_match_a_count_on_paper():
    write(
        *(finished("1"), finished("1"), finished("2"), finished("3")),
        *(finished("4", "loop_detected"), stop("4", "loop_detected"), stop("4", "loop_detected")),
        stop("3", "step_limit_exceeded", enforced=False),
        *(call("1", 0.5), call("1", 0.25), call("2", 0.25), call("2", None), call("going on", 9)),
        *(case("pending", 1), case("approved", 10), case("denied", 20), case("expired", 300)),
        *(case("approved", 90, "mail"), case("expired", 900, "mail", previous="approved")),
        case("executed", kind="rollback", previous="claimed", dry_run=False),
        case("executed", kind="rollback", previous="claimed", dry_run=True),
        case("executed", previous="claimed"),
    )
    with connect() as db:
        six = figures(db)
    assert (six.runs, six.success_rate, six.median_approval_wait) == (4, 0.75, 20)
    assert {each.tool: each.rate for each in six.rejections} == {"mail": 0, "pay": 2 / 3}
    assert six.guards == [("loop_detected", True, 1, 0.25), ("step_limit_exceeded", False, 1, 0.25)]
    assert (six.mean_cost, six.unpriced_calls, six.rollbacks) == (0.25, 1, 1)


def test_a_run_that_waited_for_a_person_counts_once():
    def waits(run):
        ids = {"group": "g", "run": run}
        return RunStarted(**ids), RunFinished(**ids, status="suspended")

    resumed = RunStarted(group="g", run="1")
    write(*waits("1"), *waits("1"), resumed, call("1", 0.5), finished("1"), *waits("2"))
    with connect() as db:
        six = figures(db)
        runs = db.sql("SELECT run, status, finished IS NULL FROM runs ORDER BY run").fetchall()
    assert (six.runs, six.success_rate, six.mean_cost) == (1, 1, 0.5)
    assert runs == [("1", "succeeded", False), ("2", "suspended", True)]


def test_a_model_with_no_price_is_not_reported_as_free():
    write(finished("1"), call("1", None))
    with connect() as db:
        six = figures(db)
    assert (six.mean_cost, six.unpriced_calls) == (None, 1)


def test_a_run_that_waits_for_a_person_counts_in_its_guards_rate():
    write(stop("1", "human_required"))
    with connect() as db:
        six = figures(db)
    assert (six.success_rate, six.guards[0].rate) == (None, 1)


@pytest.mark.parametrize(
    ("period", "runs"),
    [(Period("h"), 1), (Period(since=on(2)), 2), (Period(until=on(2)), 1), (Period("g", on(2)), 1)],
)
def test_a_period_selects_by_group_and_time(period, runs):
    write(finished("1"), finished("2", day=2), finished("3", group="h", day=3))
    with connect() as db:
        assert figures(db, period).runs == runs


def test_the_digest_counts_by_day_and_names_only_a_step_that_one_reason_dominates():
    write(
        *(stop(f"a{n}", "low_confidence", day=1 + n % 2, role="plan") for n in range(6)),
        *(stop(f"b{n}", ("retry_limit", "low_confidence")[n % 2], step=3) for n in range(10)),
        stop("c", "human_required", tool="pay"),
    )
    with connect() as db:
        found = digest(db)
    assert found.stops == [
        (date(2026, 3, 1), "g", "pay", "human_required", 1),
        (date(2026, 3, 1), "g", "plan", "low_confidence", 3),
        (date(2026, 3, 1), "g", "step 3", "low_confidence", 5),
        (date(2026, 3, 1), "g", "step 3", "retry_limit", 5),
        (date(2026, 3, 2), "g", "plan", "low_confidence", 3),
    ]
    [advice] = found.advice
    assert advice.startswith("low_confidence caused 6 of the 6 stops at plan in g.")


def test_runs_with_no_stops_suggest_a_loose_floor_and_no_runs_suggest_nothing():
    with connect() as db:
        assert digest(db).advice == []
    write(finished("1"))
    with connect() as db:
        assert "floor may be too loose" in digest(db).advice[0]
