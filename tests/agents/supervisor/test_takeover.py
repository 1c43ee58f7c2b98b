import asyncio
import inspect
import subprocess
import sys
import threading

import pytest
from support.supervision import ScriptedJudge, as_async, bad, crash, good, is_good, result

from sickbay.agents import Interruption, RunStopped, current_step, report
from sickbay.agents.models import PromptTooLong
from sickbay.streams.events.brakes import GuardStop
from sickbay.streams.events.runs import ModelCall, Output, RunFinished, Takeover
from sickbay.streams.topics import GUARDS


@pytest.mark.parametrize("primary", [bad, crash])
@pytest.mark.parametrize("standby", [good, as_async(good)])
async def test_a_standby_redoes_a_failed_step(bay, kind, primary, standby):
    answer = bay.role("answer", standby=standby, rules=is_good, pure=True)(kind(primary))

    assert await result(answer("why?")) == "good"

    assert [(r.agent, r.mode, r.standby, r.rules, r.score) for r in bay.reviews()] == [
        ("answer", "live", False, 0, 0),
        ("answer.standby", "takeover", True, 1, 1),
    ]
    assert [(o.used, o.failed) for o in bay.trail(Output)] == [(False, True), (True, False)]
    assert [(t.agent, t.standby) for t in bay.trail(Takeover)] == [("answer", "answer.standby")]


async def test_a_role_that_is_not_pure_is_never_run_twice(bay, kind):
    payments = []

    def pay(amount):
        payments.append(amount)
        raise TimeoutError

    with pytest.raises(TimeoutError):
        await result(bay.role(standby=pay)(kind(pay))(5))

    assert payments == [5]


def test_a_pure_role_is_not_redone_once_it_has_called_an_impure_one(bay):
    payments = []
    pay = bay.role("pay")(lambda amount: payments.append(amount))

    def shop(amount):
        pay(amount)
        return "bad"

    with pytest.raises(RunStopped):
        bay.role(standby=shop, rules=is_good, pure=True)(shop)(5)

    assert payments == [5]


async def test_a_broken_rule_in_every_output_stops_the_run(bay, kind):
    answer = bay.role("answer", standby=[bad, good], rules=is_good, pure=True)(kind(bad))

    with pytest.raises(RunStopped, match="broke is_good"), bay.run("r") as run:
        await result(answer("why?"))

    assert run.status == "retry_limit"
    assert [event.status for event in bay.trail(RunFinished)] == ["retry_limit"]
    assert [(stop.reason, stop.role) for stop in bay.events(GUARDS)] == [("retry_limit", "answer")]
    assert [output.used for output in bay.trail(Output)] == [False, False]


def test_more_attempts_reach_further_standbys(new_bay):
    bay = new_bay(review={"attempts": 3})
    assert bay.role("answer", standby=[bad, good], rules=is_good, pure=True)(bad)("why?") == "good"


@pytest.mark.parametrize(("first", "second"), [(0.2, 0.6), (0.6, 0.2)])
def test_with_only_low_scores_the_best_output_goes_on_marked_as_failed(bay, first, second):
    answer = bay.role("answer", standby=lambda: second, judge=lambda reply: reply, pure=True)
    downstream = bay.role("downstream")(good)

    with bay.run():
        assert answer(lambda: first)() == 0.6
        downstream("why?")

    assert [output.failed for output in bay.trail(Output, used=True)] == [True, False]
    assert [review.bad_input for review in bay.reviews()] == [False, False, True]


def test_a_low_score_beats_a_broken_rule(bay):
    answer = bay.role("answer", standby=bad, rules=is_good, judge=lambda r: r == "bad", pure=True)
    assert answer(good)("why?") == "good"


def test_when_every_agent_crashes_the_caller_gets_the_primarys_exception(bay):
    answer = bay.role("answer", standby=lambda question: 1 / 0, pure=True)(crash)

    with pytest.raises(ConnectionError):
        answer("why?")

    assert [output.error for output in bay.trail(Output)] == [
        "ConnectionError",
        "ZeroDivisionError",
    ]
    assert [event.status for event in bay.trail(RunFinished)] == ["failed"]


async def test_a_timeout_is_a_failure(bay):
    never = threading.Event()

    async def hang(question):
        await asyncio.Event().wait()

    options = {"standby": good, "pure": True, "timeout": 0.3}
    assert bay.role("plain", **options)(lambda question: never.wait())("why?") == "good"
    assert await bay.role("async", **options)(hang)("why?") == "good"

    never.set()
    assert [o.error for o in bay.trail(Output, failed=True)] == ["TimeoutError"] * 2


def wrapped(error):
    wrapper = RuntimeError("a tool failed")
    wrapper.__cause__ = error
    return wrapper


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (KeyboardInterrupt(), "cancelled"),
        (asyncio.CancelledError(), "cancelled"),
        (Interruption("suspended", "waiting"), "suspended"),
        (ExceptionGroup("tasks", [RunStopped("killed", "stop")]), "killed"),
        (wrapped(RunStopped("killed", "stop")), "killed"),
        (PromptTooLong("too long"), "failed"),
        (KeyError("no such ticket"), "failed"),
    ],
)
def test_what_is_not_the_agents_fault_is_neither_scored_nor_taken_over(bay, error, status):
    @bay.role(standby=good, pure=True, caller_errors=KeyError)
    def answer(question):
        raise error

    with pytest.raises(type(error)):
        answer("why?")

    assert bay.reviews() == []
    assert [(o.agent, o.failed) for o in bay.trail(Output)] == [("answer", False)]
    assert [event.status for event in bay.trail(RunFinished)] == [status]


async def test_a_callers_own_deadline_is_cancellation(bay):
    @bay.role(standby=good, pure=True, timeout=60)
    async def answer(question):
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(answer("why?"), 0.05)

    assert bay.reviews() == []


def test_wrong_arguments_are_the_callers_mistake(bay):
    with pytest.raises(TypeError, match=r"good\(\) missing a required argument: 'question'"):
        bay.role(standby=good, pure=True)(good)()
    assert bay.reviews() == []


def test_an_iterator_reaches_the_agent_whole_and_is_not_offered_twice(bay):
    seen = []
    answer = bay.role("answer", standby=good, rules=bool, pure=True)(lambda it: seen.extend(it))

    with pytest.raises(RunStopped):
        answer(iter("abc"))

    assert seen == ["a", "b", "c"]


def test_presets_use_a_takeover_unreviewed(new_bay):
    bay = new_bay(strategy="B1")
    answer = bay.role("answer", standby=lambda q: "also bad", rules=is_good, pure=True)(bad)

    assert answer("why?") == "also bad"
    assert [review.agent for review in bay.reviews()] == ["answer"]


def test_b0_only_records(new_bay):
    bay = new_bay(strategy="B0")

    assert bay.role("answer", standby=good, rules=is_good, pure=True)(bad)("why?") == "bad"

    assert bay.reviews() == []
    assert [output.used for output in bay.trail(Output)] == [True]


async def test_a_method_keeps_its_signature_and_shares_self_with_standbys_and_rules(bay, kind):
    class Desk:
        word = "good"

        def other(self, question):
            return self.word

        @bay.role(standby=other, rules=lambda reply, self: reply == self.word, pure=True)
        @kind
        def answer(self, question):
            """Answers."""
            return "bad"

        @bay.role(standby=good, rules=is_good, pure=True)
        @kind
        def with_a_free_standby(self, question):
            return "bad"

    assert await result(Desk().answer("why?")) == "good"
    assert await result(Desk().with_a_free_standby("why?")) == "good"
    assert str(inspect.signature(Desk().answer)) == "(question)"
    assert Desk.answer.__doc__ == "Answers."
    assert bay.payload(bay.trail(Output)[0], "input") == {"question": "why?"}


def test_only_a_first_parameter_is_taken_for_a_receiver(bay):
    bay.role("relabel")(lambda ticket, cls: cls)("t-1", "urgent")

    [output] = bay.trail(Output)
    assert bay.payload(output, "input") == {"ticket": "t-1", "cls": "urgent"}


async def test_each_step_knows_its_mode_and_records_its_model_calls_and_reasoning(bay, kind):
    model = ScriptedJudge("fine")

    def agent(question):
        model.ask(question)
        report(confidence=0.9, reasoning=f"as {current_step().mode}")
        return "good" if current_step().mode == "takeover" else "bad"

    await result(
        bay.role("a", standby=agent, rules=is_good, pure=True, timeout=60)(kind(agent))("?")
    )

    assert current_step() is None
    calls = bay.trail(ModelCall)
    assert [(c.agent, c.mode, c.step) for c in calls] == [
        ("a", "live", 1),
        ("a.standby", "takeover", 1),
    ]
    assert bay.payload(calls[0], "response") == "fine"
    [used] = bay.trail(Output, used=True)
    assert (used.confidence, bay.payload(used, "reasoning")) == (0.9, "as takeover")


def test_equal_inputs_share_a_digest_unless_their_text_says_nothing(bay):
    answer = bay.role("answer")(good)
    answer("a"), answer(question="a"), answer("b"), answer(object())
    bay.role("no_input")(lambda: "good")()

    first, same, other, opaque, empty = (review.input for review in bay.reviews())
    assert first == same != other
    assert opaque is empty is None


async def test_concurrent_runs_stay_apart(bay):
    answer = bay.role("answer")(as_async(lambda: current_step().run.id))

    async def handle(id):
        with bay.run(id):
            return await answer(), await answer()

    assert await asyncio.gather(*map(handle, "abc")) == [("a", "a"), ("b", "b"), ("c", "c")]
    assert [review.step for review in bay.reviews(task="b")] == [1, 2]


@pytest.mark.parametrize(("pure", "stops"), [(True, []), (False, ["retry_limit"])])
def test_observing_records_no_stop_where_a_standby_would_have_taken_over(new_bay, pure, stops):
    bay = new_bay(mode="observe")
    assert bay.role(standby=good, rules=[is_good], pure=pure)(bad)("why?") == "bad"
    assert [stop.reason for stop in bay.events(GUARDS, GuardStop)] == stops


def test_a_pool_that_terminates_its_workers_loses_no_run(bay):
    program = """
import multiprocessing
from sickbay.agents import Supervisor

@Supervisor("g").role
def double(number):
    return 2 * number

with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(double, range(20))
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert len(bay.trail(RunFinished)) == 20
