from contextlib import closing

import pytest
from support.histories import minute, score_file, sickbay

from sickbay.replay import Selection, replay_guards
from sickbay.streams.errors import BadInput, BadSettings
from sickbay.streams.events.runs import ModelCall, Output, RunFinished, RunStarted, ToolCall
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import message


def output(step, **fields):
    return Output, {"step": step, "role": "r", "agent": "a", "used": True, "seconds": 1} | fields


def tool(call, **fields):
    return ToolCall, {"call": call, "tool": "t", "impact": "low", "status": "succeeded"} | fields


def model(cost, **fields):
    return ModelCall, {"model": "m", "cost": cost, "seconds": 1} | fields


def log_run(run, *events, status="succeeded", at=0):
    steps = [(RunStarted, {"time": minute(at)}), *events, (RunFinished, {"status": status})]
    with closing(open_log(load_settings())) as log:
        log.append([message(kind(group="g", run=run, **fields)) for kind, fields in steps])


def stopped(result):
    return result.stops.select('"limit", run').fetchall()


def test_a_step_is_a_role_or_a_tool_call_however_many_events_it_left():
    once = [output(1), output(1, mode="takeover"), tool("x", status="started"), tool("x")]
    log_run("two", *once, output(2, mode="probe"), tool("y", mode="probe"))
    log_run("three", *once, tool("y"), at=1)
    assert stopped(replay_guards(None, {"max_steps": [2, 3]})) == [("max_steps=2", "three")]
    assert sickbay("replay", "--set", "max_steps=1").startswith(
        "max_steps=1 would have stopped 2 of 2 runs"
    )


def test_a_run_id_that_is_used_again_is_two_runs():
    log_run("same", output(1), tool("x"))
    log_run("same", output(1), tool("y"), at=5)
    assert replay_guards(None, {"max_steps": [2]}).limits[0].stopped == 0
    assert replay_guards(None, {"max_steps": [1]}, Selection(since=minute(1))).runs == 1


def test_a_run_that_a_real_cap_cut_off_says_nothing_about_a_higher_one():
    log_run("cut", output(1), output(2), status="step_limit_exceeded")
    same, higher = replay_guards(None, {"max_steps": [2, 3]}).limits
    assert (same.stopped, same.had_succeeded, same.unknown) == (1, 0, 0)
    assert (higher.stopped, higher.unknown) == (0, 1)


def test_a_call_with_no_price_is_not_taken_to_be_free():
    log_run("dear", model(0.6), model(0.6))
    log_run("cheap", model(0.6), model(5, mode="probe"))
    log_run("unpriced", model(0.6), model(None))
    result = replay_guards(None, {"cost_per_run": [1]})
    assert stopped(result) == [("cost_per_run=1", "dear")]
    assert (result.limits[0].had_succeeded, result.limits[0].unknown) == (1, 1)


def test_a_floor_stops_a_run_only_if_no_try_at_a_step_reached_it():
    log_run("retried", output(1, confidence=0.5, used=False), output(1, confidence=0.95))
    log_run("unsure", output(1, confidence=0.95), output(2, confidence=0.8))
    log_run("silent", output(1))
    result = replay_guards(None, {"confidence_floor": [0.9]})
    assert stopped(result) == [("confidence_floor=0.9", "unsure")]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["--set", "max_steps=0"], BadSettings, "greater than or equal to 1"),
        (["--set", "repeats=4"], BadSettings, "cannot be replayed"),
        (["--set", "max_steps=8", "--set", "window=5"], BadSettings, "two commands"),
        (["scores.csv", "--set", "max_steps=8"], BadInput, "has only scores"),
    ],
)
def test_a_limit_that_cannot_be_replayed_is_refused(arguments, error, message):
    score_file("agent,score", [("a", 1)])
    with pytest.raises(error, match=message):
        sickbay("replay", *arguments)
