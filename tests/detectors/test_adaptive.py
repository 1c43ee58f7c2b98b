"""Simulated scores throughout."""

import copy
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from sickbay.detectors.records import AGENT
from sickbay.streams.columns import schema
from sickbay.streams.events.health import Review
from sickbay.streams.health import announce
from sickbay.streams.health.catalog import BUILT_IN
from sickbay.streams.health.monitor import Monitor, warm_up
from sickbay.streams.health.scores import by_group
from sickbay.streams.settings.health import GroupHealth, HealthSettings


class Team:
    """One group under the compiled detector."""

    def __init__(self, seed=0, **health):
        settings = GroupHealth(health=HealthSettings(**health))
        warm_up(settings, BUILT_IN)
        self.monitor = Monitor.start(settings, BUILT_IN)
        self.rng = random.Random(seed)
        self.routes = []
        self.task = 0

    def scores(self, tasks, **agents):
        """Each agent is a function from the team to a score, or to a review's fields."""
        rows = []
        for _ in range(tasks):
            self.task += 1
            for agent, draw in agents.items():
                drawn = draw(self)
                row = {"group": "g", "agent": agent, "signal": "score", "task": str(self.task)}
                row |= {"mode": "live", "offset": len(rows)}
                rows.append(row | (drawn if isinstance(drawn, dict) else {"score": float(drawn)}))
        ((_, scores),) = by_group(pa.Table.from_pylist(rows, schema(Review)))
        self.monitor.admit(scores)
        return scores

    def work(self, tasks, **agents):
        """Returns the routes of this stretch."""
        scores = self.scores(tasks, **agents)
        routes = [
            announce.route("g", self.monitor, decision, 0, scores.field("task", decision["row"]))
            for decision in self.monitor.decide(scores)
        ]
        self.routes += routes
        return routes

    def route(self, agent="a"):
        return [route for route in self.routes if route.agent == agent][-1]


def isolations(routes):
    return [r for r in routes if not r.serving and r.previous in ("NORMAL", "WATCH")]


def isolated(routes):
    return {route.agent for route in isolations(routes)}


def alerts(routes):
    return [alert for route in routes if (alert := announce.alert(route))]


def passes(rate):
    return lambda team: team.rng.random() < rate


def around(mean, spread=0.1):
    return lambda team: min(max(team.rng.gauss(mean, spread), 0), 1)


def given(draw, **fields):
    return lambda team: {"score": float(draw(team))} | fields


def judged(rate, **fields):
    def draw(team):
        judge = float(team.rng.random() < rate)
        return {"score": (1 + judge) / 2, "rules": 1.0, "judge": judge} | fields

    return draw


def everyone(draw, names="abcdef"):
    return dict.fromkeys(names, draw)


GOOD, BAD = passes(1), passes(0)
SHAPES = {
    "a coin": (passes(0.5), passes(0.1)),
    "mostly passing": (passes(0.97), passes(0.5)),
    "mostly failing": (passes(0.3), passes(0)),
    "both ends": (lambda t: t.rng.betavariate(0.3, 0.2), lambda t: t.rng.betavariate(0.1, 0.6)),
    "narrow": (around(0.9, 0.03), around(0.78, 0.03)),
    "low": (around(0.35), around(0.2)),
}


@pytest.mark.parametrize("names", ["a", "ab", "abcd"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_budget_holds_and_a_real_drop_is_caught(shape, names):
    healthy, degraded = SHAPES[shape]
    false = caught = 0
    teams = 24 // len(names)
    for seed in range(teams):
        team = Team(seed)
        false += len(isolations(team.work(500, **everyone(healthy, names))))
        team.work(80, **everyone(healthy, names) | {"a": degraded})
        caught += not team.route().serving
    # 12,000 healthy scores may cost 12; more than 18 would be beyond chance.
    assert false <= 18
    assert caught >= 0.8 * teams


def test_a_tighter_budget_gives_fewer_false_isolations():
    loose, tight = (
        len(isolations(Team(false_per_1000=budget).work(8000, **everyone(around(0.7), "ab"))))
        for budget in (10, 0.1)
    )
    assert loose > 30
    assert tight <= 3


def test_busy_traffic_raises_the_limit_to_one_false_isolation_a_month():
    def each_second(team):
        return {
            "score": 1.0,
            "time": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=team.task),
        }

    team = Team()
    team.work(4000, a=each_second)
    (route,) = isolations(team.work(10, a=BAD))
    # Evidence against so clean a record passes its limit in a leap, so half the limit is enough.
    assert route.limit == pytest.approx(30 * 86_400 / 2, rel=0.01)


def test_a_slow_decline_is_not_learned_as_normal():
    team = Team(false_per_1000=0.01)
    team.work(20_000, a=lambda team: around(0.8 - 0.3 * team.task / 20_000)(team))
    assert not team.route().serving
    assert team.route().baseline > 0.75


def test_a_drop_is_measured_from_a_level_that_has_improved():
    team = Team(false_per_1000=0.01)
    team.work(1500, a=around(0.5))
    team.work(600, a=around(0.8))
    assert isolated(team.work(20, a=around(0.55))) == {"a"}


@pytest.mark.parametrize(
    ("fields", "within"), [({"score": 0.5, "rules": 0.0}, 6), ({"score": 0.0}, 70)]
)
def test_an_agent_that_is_broken_from_its_first_output_is_isolated_for_good(fields, within):
    team = Team()
    assert isolated(team.work(within, a=lambda _: fields)) == {"a"}
    assert not any(route.serving for route in team.work(300, a=lambda _: fields))


def test_a_new_agent_is_judged_by_its_peers_record():
    def lows_until_isolated(peers):
        team = Team()
        team.work(60, **everyone(GOOD, peers) or {"other": given(GOOD, signal="thumbs")})
        team.work(14, a=GOOD)
        return int(isolations(team.work(30, a=passes(0)))[0].task) - 74

    assert lows_until_isolated("bcd") < lows_until_isolated("")


@pytest.mark.parametrize("field", ["session", "input"])
def test_one_hard_question_asked_again_counts_once(field):
    team = Team()
    team.work(100, a=GOOD)
    assert not isolated(team.work(8, a=given(BAD, **{field: "same"})))
    assert isolated(team.work(8, a=BAD))


def test_failing_an_input_that_used_to_go_well_is_caught():
    team = Team()
    team.work(50, a=given(GOOD, input="ping"))
    assert isolated(team.work(5, a=given(BAD, input="ping")))


def test_an_agent_is_not_blamed_for_bad_input_from_upstream():
    team = Team()
    team.work(100, a=GOOD)
    assert not isolated(team.work(50, a=given(BAD, bad_input=True)))


def test_each_signal_has_its_own_baseline_and_is_named():
    team = Team()
    for _ in range(30):
        team.work(3, a=around(0.9, 0.03))
        team.work(3, a=given(around(0.4, 0.03), signal="stars"))
    assert not isolated(team.routes)
    (route,) = isolations(team.work(10, a=given(around(0.1, 0.03), signal="stars")))
    assert route.reason.startswith("a is isolated on stars: its recent scores average")


def test_a_new_version_is_watched_in_full_against_the_old_baseline():
    team = Team()
    team.work(100, a=given(around(0.8), version="1"))
    assert team.route().settled
    routes = team.work(15, a=given(around(0.55), version="2"))
    assert not routes[0].settled
    assert isolated(routes)


def test_a_rebaselined_agent_serves_at_its_new_level():
    team = Team()
    team.work(100, a=around(0.8, 0.03))
    team.work(100, a=around(0.5, 0.03))
    assert not team.route().serving
    team.monitor.override("a", "rebaseline")
    assert not isolated(team.work(200, a=around(0.5, 0.03)))


def test_probation_is_longer_after_a_relapse():
    team, probations = Team(), []
    team.work(200, a=GOOD)
    for _ in range(4):
        team.work(6, a=BAD)
        start = team.task
        while not team.route().serving:
            team.work(1, a=GOOD)
        probations.append(team.task - start)
    assert probations == sorted(probations)
    assert probations[-1] > probations[0]


def test_a_fault_that_probes_cannot_see_is_retried_ever_more_rarely_and_never_learned():
    team, served = Team(), 0
    team.work(300, a=GOOD)
    team.work(300, a=given(passes(0.9), signal="thumbs"))
    for task in range(1500):
        if team.route().serving:
            served += 1
            team.work(1, a=given(passes(0.1), signal="thumbs"))
        elif task % 3 == 0:
            team.work(1, a=given(GOOD, mode="probe"))
    spells = isolations(team.routes)
    assert 2 <= len(spells) <= 6
    assert served < 40
    assert spells[-1].baseline > 0.8


def test_the_takeover_threshold_follows_the_agents_own_scores():
    team = Team()
    team.work(200, a=around(0.6, 0.08), b=passes(0.8))
    assert team.route("a").threshold == pytest.approx(0.4, abs=0.07)
    assert 0 < team.route("b").threshold < 1


def test_two_agents_that_degrade_at_once_are_both_caught():
    team = Team()
    team.work(100, **everyone(judged(0.99)))
    routes = team.work(20, **everyone(judged(1)) | everyone(judged(0.3), "ab"))
    assert isolated(routes) == {"a", "b"}


@pytest.mark.parametrize("standbys_pass", [0.4, 1])
def test_a_shared_drop_fails_over_only_if_standbys_do_well(standbys_pass):
    team = Team()
    team.work(100, **everyone(judged(1)))
    routes = team.work(12, **everyone(judged(0.4)))
    (alert,) = alerts(routes)
    assert "the judge" in alert.message
    assert team.route().trial
    standbys = everyone(judged(standbys_pass, mode="trial", standby=True), "uvwxyz")
    routes = team.work(25, **everyone(judged(0.4)), **standbys)
    assert isolated(routes) == (set("abcdef") if standbys_pass == 1 else set())
    assert {route.cause for route in isolations(routes)} <= {"provider"}


def test_one_input_that_trips_everyones_rules_isolates_at_most_the_first_to_see_it():
    team = Team()
    team.work(300, **everyone(judged(1)))
    routes = team.work(1, **everyone(given(BAD, rules=0.0)))
    routes += team.work(60, **everyone(judged(1)))
    assert isolated(routes) <= {"a"}
    assert all(team.route(agent).serving for agent in "abcdef")


def test_an_agent_that_breaks_rules_is_isolated_even_under_a_harsh_judge():
    team = Team()
    team.work(100, **everyone(judged(1)))
    team.work(15, **everyone(judged(0.4)))
    routes = team.work(15, **everyone(judged(0.4)) | {"a": given(passes(0), rules=0.0)})
    assert isolated(routes) == {"a"}


def test_a_judge_that_fails_its_known_answers_isolates_nobody():
    team = Team()
    team.work(100, a=judged(1))
    (alert,) = alerts(team.work(4, judge=given(BAD, mode="canary")))
    assert alert.message.startswith("The judge judge is isolated")
    assert not isolated(team.work(30, a=judged(0)))
    team.work(3, judge=given(GOOD, mode="canary"))
    assert isolated(team.work(5, a=judged(0))) == {"a"}


@pytest.mark.parametrize("detector", BUILT_IN)
@pytest.mark.parametrize("seed", range(3))
def test_compiled_and_interpreted_code_decide_alike(detector, seed):
    def erratic(team):
        sick = team.task // 40 % 3 == 2 and team.rng.random() < 0.7
        return {
            "score": team.rng.choice([around(0.3 if sick else 0.9)(team)] * 9 + [None]),
            "rules": 0.5 if team.rng.random() < (0.3 if sick else 0.01) else 1.0,
            "session": str(team.rng.randrange(2000)),
        }

    team = Team(seed, detector=detector)
    scores = team.scores(200, a=erratic, b=erratic, c=around(0.9), d=erratic)
    outcomes = []
    for decide in (BUILT_IN[detector].loop.interpreted, BUILT_IN[detector].loop.compiled):
        decisions = np.zeros(len(scores), AGENT)
        _, made = decide(scores.records, 0, decisions, copy.deepcopy(tuple(team.monitor.group)))
        outcomes.append(decisions[:made][["seat", "row", "state", "cause"]].tolist())
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0]) > (3 if detector == "none" else 10)
