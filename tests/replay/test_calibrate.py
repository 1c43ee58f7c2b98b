import statistics

import pytest
from support.histories import noisy_rows, score_file, sickbay

from sickbay.replay import Fault, Selection, calibrate
from sickbay.streams.errors import BadInput

HEADER = "group,agent,task,score"


def test_the_threshold_is_the_healthy_mean_less_two_and_a_half_deviations():
    rows = noisy_rows(seed=1, groups=1)
    healthy = [score for *_, task, score in rows if task <= 30]
    expected = statistics.mean(healthy) - 2.5 * statistics.stdev(healthy)
    path = score_file(HEADER, rows)
    group, *agents = calibrate(path, Selection(tasks=(1, 30)))
    assert (group.agent, group.scores, [each.agent for each in agents]) == (None, 90, [*"abc"])
    assert expected - 0.001 < group.threshold <= expected
    command = f"settings apply --group g0 --set detector=window --set threshold={group.threshold}"
    assert command in sickbay("calibrate", path, "--tasks", "1..30")


def test_incidents_and_abstentions_are_left_out():
    rows = [("g", "a", task, None if task == 1 else 0.9 * (task <= 30)) for task in range(1, 51)]
    group, _ = calibrate(score_file(HEADER, rows), incidents=[Fault(31, 50)])
    assert (group.scores, group.threshold) == (29, 0.9)


def test_scores_too_varied_for_any_threshold_get_none():
    path = score_file("agent,score", [("a", n % 2) for n in range(40)])
    printed = sickbay("calibrate", path)
    assert "use the adaptive detector" in printed
    assert "settings apply" not in printed


def test_a_short_stretch_is_refused():
    with pytest.raises(BadInput, match="20 healthy scores"):
        calibrate(score_file("agent,score", [("a", 1)] * 19))
