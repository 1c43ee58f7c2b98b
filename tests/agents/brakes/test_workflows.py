"""Runs that are suspended and resumed, and those that are handed to a person."""

import asyncio
import contextlib
import enum
import itertools
import os
import pickle
import threading
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from support.brakes import FINANCE, waiting
from support.logs import until
from support.supervision import ScriptedJudge, is_good, result

from sickbay.agents import ActionRejected, Suspended
from sickbay.agents.brakes.keeping import freeze, thaw
from sickbay.agents.brakes.watcher import Watcher
from sickbay.streams.brakes.vault import erase_sealed
from sickbay.streams.errors import BadInput
from sickbay.streams.events.runs import ModelCall, Output, RunFinished


class Currency(enum.Enum):
    EUR = "EUR"


@dataclass
class Invoice:
    amount: Decimal
    currency: Currency


def suspends(bay, workflow, *args, run="r"):
    with pytest.raises(Suspended) as raised, bay.run(run) as begun:
        asyncio.run(result(workflow(*args)))
    assert begun.status == "suspended"
    return raised.value.case_id


def ending(bay, run="r"):
    bay.serve(until=run, timeout=60)
    return bay.trail(RunFinished, run=run)[-1].status


@pytest.fixture
def done():
    return []


@pytest.fixture
def tools(bay, done):
    def tool(name, impact):
        return bay.tool(name, impact=impact)(lambda what: done.append((name, what)) or what)

    return tool("look", "low"), tool("email", "medium"), tool("pay", "high")


def test_finished_steps_and_effects_come_from_the_log(bay, desk, done, tools, kind):
    look, email, pay = tools
    invoice = Invoice(Decimal("1.50"), Currency.EUR)
    read = bay.role("read")(kind(lambda name: done.append("read") or invoice))

    @bay.workflow
    async def settle(name):
        email(look(name))
        email(pay(await result(read(name))))

    desk.approve(FINANCE, suspends(bay, settle, "a"))
    assert ending(bay) == "succeeded"
    assert done == [("look", "a"), ("email", "a"), "read", ("pay", invoice), ("email", invoice)]
    assert len(bay.reviews()) == len(bay.trail(Output)) == 1


def test_an_agent_that_waits_in_mid_step_gets_its_models_replies_back(bay, desk, done, tools):
    (_, email, pay), model = tools, ScriptedJudge("first", "second", "third", "wrong")

    @bay.role
    def agent():
        email(model.ask("?"))
        with contextlib.suppress(Exception):
            pay(model.ask("?"))
        return model.ask("?") if len(done) == 2 else "an apology"

    desk.approve(FINANCE, suspends(bay, bay.workflow("w")(lambda: email(agent()))))
    assert ending(bay) == "succeeded"
    assert done == [("email", "first"), ("pay", "second"), ("email", "third")]
    assert (len(bay.trail(ModelCall)), len(bay.reviews())) == (3, 1)


def test_arguments_that_come_out_differently_yield_to_those_approved(bay, desk, done, tools):
    (_, email, pay), numbers = tools, itertools.count()

    @bay.workflow
    def settle():
        email(next(numbers)), pay(next(numbers)), email("paid")

    desk.approve(FINANCE, suspends(bay, settle))
    assert ending(bay) == "succeeded"
    assert done == [("email", 0), ("pay", 1), ("email", "paid")]


def test_a_call_that_is_left_out_on_resuming_swallows_no_later_one(bay, desk, done, tools):
    _, email, pay = tools

    @bay.workflow
    def settle():
        if not done:
            email("before")
        pay(1), email("after")

    desk.approve(FINANCE, suspends(bay, settle))
    assert (ending(bay), done[-1]) == ("succeeded", ("email", "after"))


def test_calls_that_change_places_on_resuming_stop_the_run(bay, desk, done, tools):
    orders = iter(["ab", "ba"])
    settle = bay.workflow("w")(lambda: [tools[2](each) for each in next(orders)])
    desk.approve(FINANCE, suspends(bay, settle))
    assert (ending(bay), done) == ("diverged", [("pay", "a")])


def test_a_caught_error_and_a_stream_are_the_same_on_resuming(bay, desk, done, tools):
    fail = bay.tool("fail", impact="medium")(lambda: done.append("fail") or {}["key"])

    @bay.role
    def talk():
        done.append("talk")
        yield from "ab"

    @bay.workflow
    def settle():
        with contextlib.suppress(KeyError):
            fail()
        tools[1](tools[2]("".join(talk())))

    desk.approve(FINANCE, suspends(bay, settle))
    assert (ending(bay), done) == ("succeeded", ["fail", "talk", ("pay", "ab"), ("email", "ab")])


def test_a_stream_that_a_suspension_interrupts_is_read_to_its_end(bay, desk, done, tools):
    @bay.role(pure=True)
    def payees():
        yield from "ab"

    suspends(bay, bay.workflow("w")(lambda: [tools[2](each) for each in payees()]))
    for _ in range(2):
        desk.approve(FINANCE, waiting(desk).id)
    assert (ending(bay), done) == ("succeeded", [("pay", "a"), ("pay", "b")])


def test_actions_asked_for_at_once_each_run_once(bay, desk, done):
    @bay.tool(impact="medium")
    async def email():
        await asyncio.sleep(0.2)
        done.append("email")

    @bay.tool
    async def pay(to):
        done.append(to)

    @bay.workflow
    async def settle():
        await asyncio.gather(email(), pay("a"), pay("b"))

    suspends(bay, settle)
    for _ in range(2):
        desk.approve(FINANCE, waiting(desk).id)
    assert (ending(bay), sorted(done)) == ("succeeded", ["a", "b", "email"])


@pytest.mark.parametrize("stamped", [False, True])
def test_branches_that_overtake_each_other_on_resuming_keep_their_own_calls(
    bay, desk, done, tools, stamped
):
    (_, email, pay), stamps = tools, itertools.count(step=stamped)

    @bay.role(pure=True)
    async def think(who):
        await asyncio.sleep(0.3 if who == "slow" else 0)

    async def branch(who):
        await think(who)
        email((who, next(stamps)))
        return pay((who, next(stamps)))[0]

    @bay.workflow
    async def settle():
        done.append(await asyncio.gather(branch("slow"), branch("quick")))

    suspends(bay, settle)
    for _ in range(2):
        desk.approve(FINANCE, waiting(desk).id)
    assert (ending(bay), done.pop()) == ("succeeded", ["slow", "quick"])
    acts = sorted((tool, who) for tool, (who, _) in done)
    assert acts == [("email", "quick"), ("email", "slow"), ("pay", "quick"), ("pay", "slow")]


def test_a_process_that_is_slow_to_read_the_log_does_not_begin_a_waiting_run_again(
    new_bay, done, monkeypatch
):
    monkeypatch.setattr(Watcher, "_watch", lambda watcher: None)

    def start(bay):
        email = bay.tool("email", impact="medium")(lambda: done.append("email"))
        pay = bay.tool("pay")(lambda: None)
        suspends(bay, bay.workflow("w")(lambda: (email(), pay())))

    for _ in range(2):
        start(new_bay(review={"startup_wait": 0}))
    assert done == ["email"]


def test_a_run_id_is_the_same_run_only_while_it_is_unfinished_and_has_the_same_input(
    bay, desk, done, tools
):
    look, _, pay = tools
    settle = bay.workflow("w")(lambda name: pay(look(name)))
    first = suspends(bay, settle, "a")
    assert suspends(bay, settle, "a") == first
    desk.reject(FINANCE, suspends(bay, settle, "b"))
    desk.approve(FINANCE, first)
    ending(bay)

    assert suspends(bay, settle, "a") != first
    assert done == [("look", "a"), ("look", "b"), ("pay", "a"), ("look", "a")]


def test_silence_resumes_a_run_with_a_rejection_that_it_may_handle(bay, clock, done, tools):
    @bay.workflow
    def settle():
        try:
            tools[2](1)
        except ActionRejected:
            tools[1]("sorry")

    suspends(bay, settle)
    clock.ahead = 300
    assert (ending(bay), done) == ("succeeded", [("email", "sorry")])


def test_of_many_processes_exactly_one_resumes(new_bay, desk, done):
    for bay in [new_bay() for _ in range(4)]:
        pay = bay.tool("pay")(lambda: None)
        settle = bay.workflow("w")(lambda pay=pay: (pay(), done.append("finished")))
        bay._link.brakes.loaded_at = 0
    desk.approve(FINANCE, suspends(bay, settle))
    bay.serve(until="r", timeout=60)
    assert done == ["finished"]


def test_limits_count_across_a_suspension(new_bay, desk):
    bay = new_bay(guards={"max_steps": 4})
    think, pay = bay.role("think")(lambda n: n), bay.tool("pay")(lambda: None)
    settle = bay.workflow("w")(lambda: (think(1), think(2), pay(), think(3), think(4)))
    desk.approve(FINANCE, suspends(bay, settle))
    assert ending(bay) == "step_limit_exceeded"
    assert [output.step for output in bay.trail(Output)] == [1, 2, 3]


@pytest.mark.parametrize("obstacle", ["killed", "erased"])
def test_a_run_that_is_killed_or_erased_while_it_waits_never_acts(bay, desk, done, tools, obstacle):
    case = suspends(bay, bay.workflow("w")(lambda: tools[2](1)))
    if obstacle == "killed":
        desk.kill(FINANCE, "run", "r")
        desk.approve(FINANCE, case)
    else:
        erase_sealed(bay.client.log, "r")
        desk.reject(FINANCE, case)
    assert (ending(bay), done) == (obstacle, [])


def test_an_effect_whose_result_cannot_be_kept_is_refused_before_anyone_is_asked(bay, desk, tools):
    connect = bay.tool("connect", impact="medium")(lambda: threading.Lock())
    with pytest.raises(BadInput, match="the result of connect cannot be kept"):
        bay.workflow("w")(lambda: (connect(), tools[2](1)))()
    assert desk.cases() == []


def test_kept_values_have_their_types_and_cannot_run_code():
    value = (datetime(2030, 1, 1, tzinfo=ZoneInfo("UTC")), {Currency.EUR}, KeyError("k").args)
    assert thaw(freeze(value)) == value

    class Command:
        def __reduce__(self):
            return os.getcwd, ()

    with pytest.raises(pickle.UnpicklingError):
        thaw(pickle.dumps(Command()))


class TestHandOvers:
    @pytest.fixture
    def case(self, bay, done, tools):
        answers = iter(["bad", "good"])
        draft = bay.role("draft", rules=is_good)(lambda: next(answers))
        return suspends(bay, bay.workflow("w")(lambda: (tools[1]("hi"), tools[1](draft()))))

    @pytest.mark.parametrize(
        ("choice", "status", "sent"),
        [
            ("answer", "succeeded", ["hi", "mine"]),
            ("retry", "succeeded", ["hi", "good"]),
            ("cancel", "cancelled", ["hi"]),
        ],
    )
    def test_a_person_answers_retries_or_cancels(self, bay, desk, done, case, choice, status, sent):
        assert "broke is_good" in desk.case(case).summary
        desk.resolve(FINANCE, case, choice, "mine")
        assert (ending(bay), [what for _, what in done]) == (status, sent)

    def test_one_that_nobody_takes_ends_its_run(self, bay, clock, case):
        clock.ahead = 7 * 86_400
        assert ending(bay) == "unanswered"

    def test_an_answer_takes_the_roles_type_or_comes_back(self, bay, desk, done):
        @bay.role(rules=lambda invoice: False)
        def read() -> Invoice: ...

        case = suspends(bay, bay.workflow("w")(lambda: done.append(read())))
        desk.resolve(FINANCE, case, "answer", {"amount": "much"})
        again = waiting(desk)
        assert "does not fit" in again.summary
        desk.resolve(FINANCE, again.id, "answer", {"amount": "2", "currency": "EUR"})
        assert (ending(bay), done) == ("succeeded", [Invoice(Decimal(2), Currency.EUR)])


class TestRollbacks:
    @pytest.fixture
    def undone(self, bay, kind):
        undone = []

        def undo(effect, dry_run):
            undone.append((effect.arguments, effect.result, dry_run))
            assert len(undone) != 2, "the bank is down"

        edit = bay.tool("edit", impact="medium", rollback=kind(undo))(lambda page: page.pop("old"))
        with bay.run("r"):
            edit({"old": Decimal(1), "token": "t"})
        bay.flush()
        bay._link.brakes.loaded_at = 0
        return undone

    def test_one_may_be_tried_dry_and_after_a_failure_but_is_done_once(self, bay, desk, undone):
        desk.kill(FINANCE, "everything")
        for dry_run, state in [(True, "executed"), (False, "failed"), (False, "executed")]:
            case = desk.roll_back(FINANCE, "r", dry_run=dry_run)
            assert desk.wait(case.id, 60).state == state
        with pytest.raises(BadInput, match="has a rollback already"):
            desk.roll_back(FINANCE, "r")

        whole = {"page": {"old": 1, "token": "t"}}
        assert undone == [(whole, 1, True), (whole, 1, False), (whole, 1, False)]
        assert [alert.kind for alert in until(bay.alerts)] == ["rollback_failed"]

    def test_a_rehearsal_keeps_the_staleness_alert_away(self, bay, clock):
        def declare(name):
            tool = bay.tool(name, rollback=lambda effect, dry_run: None)(lambda: None)
            bay.flush()
            return tool

        tried, _ = declare("tried"), declare("untried")
        clock.ahead = 20 * 86_400
        bay.rehearse(tried, {})
        bay.flush()
        clock.ahead = 31 * 86_400
        declare("tried")
        assert [(a.kind, a.subject) for a in until(bay.alerts)] == [("rollback_stale", "untried")]
