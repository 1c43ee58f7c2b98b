"""Steps, loops, confidence and the kill switch, as a user's agent meets them."""

import contextlib
import threading
from dataclasses import dataclass

import pytest
from support.brakes import FINANCE, stops
from support.logs import until
from support.supervision import good, is_good, result

from sickbay.agents import ActionRejected, RunStopped, report
from sickbay.streams.brakes.desk import Desk
from sickbay.streams.errors import BadInput
from sickbay.streams.events.runs import ToolCall


async def test_a_write_that_returns_something_new_each_time_is_stopped(bay, kind):
    calls = []
    restock = bay.tool("restock", impact="medium")(
        kind(lambda sku: calls.append(sku) or len(calls))
    )

    with bay.run("r") as run:
        for _ in range(400):
            with contextlib.suppress(Exception):
                await result(restock("a"))

    assert (run.status, len(calls), stops(bay)) == ("loop_detected", 2, [("loop_detected", True)])
    assert [c.status for c in bay.trail(ToolCall)[:5]] == ["started", "succeeded"] * 2 + ["refused"]


def test_polling_runs_on_while_a_cycle_of_three_reads_is_stopped(bay):
    status = bay.tool("status", impact="low", polling=True)(lambda job: "pending")
    look = bay.tool("look", impact="low")(lambda page: "the same")
    with bay.run() as polling:
        for _ in range(50):
            status(7)
    with pytest.raises(RunStopped, match="look, look, look"), bay.run():
        [look(number % 3) for number in range(9)]
    assert polling.status == "succeeded"


def test_arguments_compare_by_what_they_say(bay):
    @dataclass
    class Filter:
        tags: set

    class Row:
        def __init__(self, number):
            self.number = number

        @bay.tool(impact="medium")
        def touch(self):
            pass

    put = bay.tool("put", impact="medium")(lambda what, force=False: None)
    with bay.run() as different:
        for what in ([1, 2], [2, 1], [[1], 2], {"a": {"b": 1}}, {"a": {"b": 2}}, {"a": {"b": "2"}}):
            put(what)
        for number in range(5):
            put(Row(number))
        for number in range(5):
            Row(number).touch()
    with bay.run() as same:
        put({"a": {"x": 1, "y": 2}, "b": Filter({1, 9})})
        put(what={"b": Filter({9, 1}), "a": {"y": 2, "x": 1}})
        with pytest.raises(RunStopped):
            put(force=False, what={"a": {"y": 2, "x": 1}, "b": Filter({1, 9})})
    assert (different.status, same.status) == ("succeeded", "loop_detected")


def test_a_read_that_fails_alike_three_times_is_a_loop(bay):
    fetch = bay.tool("fetch", impact="low")(lambda: 1 / 0)
    with bay.run() as run:
        for _ in range(3):
            with contextlib.suppress(Exception):
                fetch()
    assert run.status == "loop_detected"


@pytest.mark.parametrize(
    ("mode", "status", "taken", "noted"),
    [
        ("enforce", "step_limit_exceeded", 8, [("step_limit_exceeded", True)]),
        ("observe", "succeeded", 20, [("step_limit_exceeded", False)]),
        ("off", "succeeded", 20, []),
    ],
)
def test_strict_allows_eight_steps_of_roles_and_tools(new_bay, mode, status, taken, noted):
    bay, seen = new_bay(mode=mode, guards={"preset": "strict"}), []
    think = bay.role("think")(lambda number: seen.append(number))
    look = bay.tool("look", impact="low")(lambda number: seen.append(number) or number)
    with contextlib.suppress(RunStopped), bay.run() as run:
        for number in range(10):
            think(number), look(number)
    assert (run.status, len(seen), stops(bay)) == (status, taken, noted)


def test_an_agent_that_swallows_a_stop_gives_no_output_and_is_not_blamed(bay):
    write = bay.tool("write", impact="medium")(lambda: None)

    @bay.role(rules=is_good)
    def agent():
        for _ in range(3):
            with contextlib.suppress(Exception):
                write()
        return "an apology"

    with pytest.raises(RunStopped, match="3 times"):
        agent()
    assert bay.reviews() == []


@pytest.mark.parametrize("mode", ["enforce", "observe", "off"])
@pytest.mark.parametrize(
    ("scope", "target"), [("run", "r"), ("agent", "agent"), ("tool", "look"), ("everything", None)]
)
def test_a_kill_holds_in_every_mode_until_it_is_lifted(new_bay, mode, scope, target):
    desk, bay = Desk(new_bay().client), new_bay(mode=mode)
    kill = desk.kill(FINANCE, scope, target)
    look = bay.tool("look", impact="low")(lambda: "seen")
    agent = bay.role("agent")(lambda: look())

    def status():
        with contextlib.suppress(RunStopped), bay.run("r") as run:
            agent()
        return run.status

    assert status() == "killed"
    desk.lift(FINANCE, kill.id[:6])
    until(lambda: status() == "succeeded")


def test_a_kill_reaches_a_run_in_mid_stream_and_spares_others(bay, desk):
    @bay.role
    def talk():
        yield "a"
        yield "b"

    desk.kill(FINANCE, "everything", group="another")
    with bay.run("r"):
        chunks = talk()
        next(chunks)
        desk.kill(FINANCE, "run", "r", note="wrong customer")
        until(lambda: bay._link.brakes.switch.stops("g", "r"))
        with pytest.raises(RunStopped, match="wrong customer"):
            next(chunks)
    assert list(talk()) == ["a", "b"]


@pytest.mark.parametrize(
    ("pure", "confidences", "status", "reasons"),
    [
        (True, [0.69, 0.7], "succeeded", ["low_confidence"]),
        (True, [0.1, 0.2], "retry_limit", ["low_confidence"] * 2 + ["retry_limit"]),
        (False, [0.1], "retry_limit", ["low_confidence", "retry_limit"]),
    ],
)
def test_an_unsure_output_never_goes_downstream(bay, desk, pure, confidences, status, reasons):
    left, got = list(confidences), []

    @bay.role(pure=pure)
    def classify():
        report(confidence=left[0], reasoning="because")
        return left.pop(0)

    with contextlib.suppress(RunStopped), bay.run() as run:
        got.append(classify())
    assert (run.status, left, [reason for reason, _ in stops(bay)]) == (status, [], reasons)
    assert got == ([0.7] if status == "succeeded" else [])
    assert [case.kind for case in desk.cases()] == ([] if got else ["handover"])


def test_a_takeover_never_repeats_an_effect(bay):
    sent = []
    send = bay.tool("send", impact="medium")(lambda: sent.append(1))

    def careless():
        send()
        return "bad"

    with pytest.raises(RunStopped):
        bay.role("agent", standby=careless, rules=is_good, pure=True)(careless)()
    assert sent == [1]


def test_an_agent_that_timed_out_can_have_no_effect_afterwards(bay):
    replaced, refusals = threading.Event(), []
    send = bay.tool("send", impact="medium")(lambda: refusals.append("ran"))

    @bay.role(standby=good, pure=True, timeout=0.5)
    def slow(question):
        replaced.wait()
        try:
            send()
        except ActionRejected as refusal:
            refusals.append(refusal.reason)

    assert slow("?") == "good"
    replaced.set()
    assert until(lambda: refusals) == ["rejected"]


def test_a_probe_may_read_but_not_write(new_bay):
    bay, done = new_bay(health={"detector": "none", "probe_every": 1}), []
    look = bay.tool("look", impact="low")(lambda: done.append("read"))
    send = bay.tool("send", impact="medium")(lambda: done.append("write"))
    bay.dictate("agent", "ISOLATED")
    bay.role("agent", standby=good, pure=True)(lambda question: (look(), send()))("?")
    bay.settle()
    assert done == ["read"]
    assert [(c.mode, c.status) for c in bay.trail(ToolCall, tool="send")] == [("probe", "refused")]


def test_a_share_of_medium_calls_waits_for_review(new_bay):
    bay = new_bay(guards={"max_steps": 1000})
    desk, edit = Desk(bay.client), bay.tool("edit", impact="medium")(lambda page: page * 2)
    with bay.run():
        for page in range(400):
            edit(page)
    bay.flush()
    first, *rest = desk.samples()
    assert 10 <= len(rest) <= 80
    details = desk.call_details(first.run, first.call)
    assert details["result"] == 2 * details["arguments"]["page"]
    desk.review(FINANCE, first.call, "flagged")
    assert desk.samples() == rest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"impact": "severe"}, "low, medium, high or critical"),
        ({"impact": "critical"}, "needs rollback="),
        ({"rollback": lambda effect, **_: None}, r"must take \(effect, dry_run\)"),
        ({"resource": "nothing"}, "no parameter nothing"),
        ({"impakt": "low"}, "no option impakt"),
    ],
)
def test_a_wrong_declaration_is_refused_at_once(bay, options, message):
    with pytest.raises(BadInput, match=message):
        bay.tool("tool", **options)(lambda what: None)
