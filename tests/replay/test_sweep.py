import json
import math
import shlex
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.health import HealthFold
from support.histories import WINDOW, LiveGroup, minute, noisy_rows, score_file, sickbay

from sickbay.detectors import compiler
from sickbay.replay import Fault, replay, sweep
from sickbay.replay.lab import chunks
from sickbay.replay.lab.grid import combinations, parse_grid
from sickbay.streams.errors import BadSettings
from sickbay.streams.events.health import Review
from sickbay.streams.health.catalog import BUILT_IN

HEADER = "group,agent,task,score"
FAULTS = [Fault(31, 80, f"g{group}", "a") for group in range(3)]
COUNTS = {"detector": ["window"], "isolate_at": [1, 2, 4, 8]}


@pytest.fixture
def scores():
    return score_file(HEADER, noisy_rows(seed=1))


def test_each_trial_equals_a_replay_of_its_own(scores, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 250)
    grid = {"detector": ["window", "peer"], "isolate_at": [1, 4]}
    trials = sweep(scores, grid, incidents=FAULTS).trials
    assert len({trial.grade for trial in trials}) >= 3
    for trial in trials:
        assert trial.grade == replay(scores, trial.changes, incidents=FAULTS).grade


@pytest.mark.parametrize("detector", sorted(BUILT_IN.keys() - {"none"}))
def test_the_compiled_replay_decides_as_the_interpreted_live_fold_does(detector, monkeypatch):
    review = st.fixed_dictionaries(
        {
            "agent": st.sampled_from("abc"),
            "score": st.sampled_from([0.0, 0.3, 0.9, 1.0, None]),
            "rules": st.sampled_from([0.5, 1.0, None]),
            "mode": st.sampled_from(["live", "live", "probe"]),
        }
    )
    healthy = [{"agent": a, "score": 1.0, "rules": 1.0, "mode": "live"} for a in "abc" * 20]
    seen = set()

    @settings(max_examples=8)
    @given(st.lists(review, min_size=60, max_size=120))
    def agree(rows):
        rows = [row | {"task": str(n // 3)} for n, row in enumerate(healthy + rows)]
        monkeypatch.setattr(compiler, "WORTH_COMPILING", math.inf)
        live = HealthFold(health={"detector": detector})
        live.feed(*(Review(group="g", **row) for row in rows))
        monkeypatch.setattr(compiler, "WORTH_COMPILING", 0)
        fast = replay(pa.Table.from_pylist(rows), {"detector": detector})
        expected = [(route.agent, route.task, route.state) for route in live.decisions]
        assert fast.decisions.select("agent, task, state").fetchall() == expected
        seen.update(state for *_, state in expected)

    agree()
    assert "ISOLATED" in seen


def test_the_fastest_setting_within_the_budget_is_recommended(scores):
    chosen = {}
    for budget in (0, 1000):
        result = sweep(scores, COUNTS, incidents=FAULTS, budget=budget)
        within = [t.grade.delay for t in result.trials if t.grade.false_per_1000 <= budget]
        assert result.recommended.grade.false_per_1000 <= budget
        assert result.recommended.grade.delay == min(within)
        assert result.recommended in result.frontier
        chosen[budget] = result.recommended.grade
    assert chosen[1000].delay < chosen[0].delay


def test_a_setting_that_catches_nothing_is_never_recommended(scores):
    healthy = score_file(HEADER, [("g0", "a", task, 1) for task in range(1, 101)], "healthy.csv")
    assert sweep(healthy, COUNTS, incidents=FAULTS).recommended is None


def test_with_no_incidents_every_alarm_counts_against_the_budget(scores):
    result = sweep(scores, COUNTS, budget=5)
    counts = [trial.grade.isolations for trial in result.trials]
    assert result.recommended.grade.isolations == max(n for n in counts if n <= 4.5) > 0
    assert max(counts) > 4.5
    assert result.frontier == []


def test_with_no_incidents_a_setting_that_never_isolates_is_not_recommended():
    rows = [("g", "a", task, 1 if task < 80 else 0.5) for task in range(100)]
    result = sweep(score_file(HEADER, rows), [{"detector": "window", "threshold": 0.3}])
    assert [trial.grade.isolations for trial in result.trials] == [1, 0]
    assert result.recommended is None


def test_on_busy_traffic_the_monthly_budget_is_the_tighter():
    rows = [("a", 1, minute(n).isoformat()) for n in range(3 * 1440 + 1)]
    assert sweep(score_file("agent,score,time", rows), [WINDOW]).allowance == pytest.approx(0.1)


def test_results_reach_sql_and_the_report_has_a_frontier_and_timelines(scores):
    incidents = score_file(
        "group,agent,first,last", [(f.group, "a", 31, 80) for f in FAULTS], "i.csv"
    )
    printed = sickbay(
        *(
            "sweep",
            scores,
            "--detector",
            "window",
            "--set",
            "window=2,10",
            "--set",
            "isolate_at=2..4",
        ),
        *("--incidents", incidents, "--report", "sweep.html"),
    )
    assert "could never isolate: 2 of the combinations" in printed
    query = "SELECT count(*) n, count_if(recommended) best, max(caught) caught FROM sweeps"
    assert json.loads(sickbay("sql", query, "--format", "json")) == [
        {"n": 5, "best": 1, "caught": 3}
    ]
    page = Path("sweep.html").read_text()
    assert 'class="chart frontier"' in page
    assert 'class="chart timeline"' in page


def test_the_recommended_command_puts_the_settings_live():
    live = LiveGroup()
    live.serve(1, 1, 0, 0, 0, 1)
    sickbay("incident", "mark", "g", "a", "--since", minute(3), "--until", minute(5))
    printed = sickbay("sweep", "--group", "g", "--set", "isolate_at=1..4")
    [command] = [line for line in printed.splitlines() if "settings apply" in line]
    assert command.strip() == "sickbay settings apply --group g --set isolate_at=1"
    sickbay(*shlex.split(command)[1:])
    live.serve(0)
    assert (live.decisions()[-1].state, live.decisions()[-1].limit) == ("ISOLATED", 1)


def test_a_detector_is_not_tried_again_for_a_setting_that_it_does_not_read():
    grid = {"detector": ["window", "peer"], "peer_margin": [0.1, 0.2]}
    assert combinations(grid, BUILT_IN) == [
        {"detector": "window"},
        {"detector": "peer", "peer_margin": 0.1},
        {"detector": "peer", "peer_margin": 0.2},
    ]


def test_a_grid_is_lists_and_ranges():
    assert parse_grid(["window=5, 10..12,5", "threshold=0.5..0.8:0.15"]) == {
        "window": ["5", "10", "11", "12"],
        "threshold": ["0.5", "0.65", "0.8"],
    }


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["threshold=0.5..0.9"], "with a step"),
        (["window=9..1"], "write the range"),
        (["window=1..999999999"], "at most 5,000"),
        (["window=1..100", "isolate_at=1..100"], "at most 5,000"),
    ],
)
def test_a_grid_that_is_wrong_or_too_large_is_refused(texts, message):
    with pytest.raises(BadSettings, match=message):
        combinations(parse_grid(texts), BUILT_IN)
