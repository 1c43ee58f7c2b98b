import asyncio
import threading

import pytest
from support.broker import free_port
from support.logs import run_script
from support.supervision import as_async, bad, good, is_good, result

from sickbay.agents import Agent, Canary, Judge, current_step
from sickbay.streams.errors import BadInput, SickbayError
from sickbay.streams.events.health import SettingsApplied
from sickbay.streams.events.runs import Output
from sickbay.streams.topics import DECISIONS, GUARDS, REVIEWS, TOPICS


def who(question):
    return current_step().agent


async def test_a_degraded_agent_is_isolated_probed_and_restored(new_bay, kind):
    bay = new_bay(health={"detector": "window"})
    answer = bay.role("answer", standby=good, rules=is_good, pure=True)(
        kind(lambda task: "bad" if task < 8 else "good")
    )

    for task in range(17):
        with bay.run(task):
            assert await result(answer(task)) == "good"
        await bay.asettle()

    routes = bay.events(DECISIONS, type="route", agent="answer")
    changes = [(route.task, route.state) for route in routes if route.state != route.previous]
    assert changes == [("1", "WATCH"), ("3", "ISOLATED"), ("9", "PROBING"), ("15", "NORMAL")]
    probes = bay.reviews(mode="probe")
    assert [(each.task, each.epoch) for each in probes] == [(t, 1) for t in ("6", "9", "12", "15")]
    assert [o.run for o in bay.trail(Output, agent="answer", used=True)] == ["16"]


def test_a_run_keeps_the_routes_that_it_began_with(bay):
    first, second = (bay.role(name, standby=who)(who) for name in ("first", "second"))

    with bay.run():
        first("why?")
        bay.dictate("first", "ISOLATED")
        bay.dictate("second", "ISOLATED")
        assert (first("why?"), second("why?")) == ("first", "second")

    assert first("why?") == "first.standby"
    assert [review.epoch for review in bay.reviews(agent="first")] == [0, 0]


def test_with_every_agent_isolated_the_least_bad_serves_with_one_alert(new_bay):
    here, elsewhere = new_bay(), new_bay()
    for agent, level in ("answer", 0.2), ("answer.standby", 0.6), ("answer.standby2", 0.4):
        here.dictate(agent, "ISOLATED", level=level)

    for bay in here, elsewhere:
        answer = bay.role("answer", standby=[who, who], pure=True)(who)
        assert [answer("why?"), answer("why?")] == ["answer.standby"] * 2
        bay.flush()

    first, second = here.alerts()
    assert (first.kind, first.agent) == ("all_isolated", "answer.standby")
    assert first.id == second.id


def test_with_every_agent_isolated_the_next_takes_over_unless_an_operator_took_it_out(bay):
    bay.dictate("answer", "ISOLATED", level=0.6)
    bay.dictate("answer.standby", "ISOLATED", level=0.9, pinned=True)
    bay.dictate("answer.standby2", "ISOLATED", level=0.4)
    answer = bay.role("answer", standby=[who, who], rules=lambda name: name != "answer", pure=True)

    assert answer(who)("why?") == "answer.standby2"


def test_a_role_with_no_standby_keeps_serving_and_is_not_probed(bay):
    answer = bay.role("answer", pure=True)(who)
    bay.dictate("answer", "ISOLATED")

    assert {answer("why?") for _ in range(4)} == {"answer"}
    bay.dictate("answer", "ISOLATED", epoch=3)
    answer("why?")
    bay.settle()

    assert len({alert.id for alert in bay.alerts(kind="no_standby")}) == 2
    assert {review.mode for review in bay.reviews()} == {"live"}


def test_an_isolated_standby_does_not_take_over_but_is_probed(bay):
    answer = bay.role("answer", standby=[who, who], judge=lambda r: r != "answer", pure=True)(who)
    bay.dictate("answer.standby", "ISOLATED")

    assert {answer("why?") for _ in range(3)} == {"answer.standby2"}

    bay.settle()
    assert [review.agent for review in bay.reviews(mode="probe")] == ["answer.standby"]


def test_a_new_process_does_not_serve_from_an_isolated_agent(new_bay):
    new_bay().dictate("answer", "ISOLATED")
    bay = new_bay(review={"startup_wait": 60})
    assert bay.role("answer", standby=who)(who)("why?") == "answer.standby"


def test_with_a_dead_broker_agents_serve_and_their_epoch_is_unknown(new_bay, monkeypatch, caplog):
    bay = new_bay(url=f"kafka://127.0.0.1:{free_port()}", review={"startup_wait": 0.05})
    sent = []
    monkeypatch.setattr(bay.client, "send", lambda event, payloads=None: sent.append(event))

    assert bay.role("answer", standby=who)(who)("why?") == "answer"

    assert [event.epoch for event in sent if event.type == "review"] == [None]
    assert not any(isinstance(event, SettingsApplied) for event in sent)
    assert "health settings given in code for g have no effect" in caplog.text


def test_settings_are_announced_once_before_any_score(new_bay):
    bay = new_bay(health={"detector": "window", "window": 7})
    bay.score(agent="a", value=1)
    bay.role("answer")(good)("why?")

    announced, *rest = bay.events(REVIEWS)
    assert (announced.source, announced.settings.health.window) == ("agent", 7)
    assert announced.signature
    assert [event.type for event in rest] == ["review", "review"]


def test_two_agents_cannot_share_a_name(bay):
    bay.role("first", standby=Agent(good, name="spare"))(good)
    with pytest.raises(BadInput, match="two agents of g are named spare"):
        bay.role("second", standby=Agent(good, name="spare"))(good)


class TestProbes:
    @pytest.fixture
    def bay(self, new_bay):
        bay = new_bay(health={"detector": "none", "probe_every": 1})
        bay.dictate("answer", "ISOLATED")
        return bay

    async def test_a_probe_is_off_the_request_path_and_has_its_own_copy_of_the_input(self, bay):
        release, seen, lock = threading.Event(), [], threading.Lock()

        def standby(messages):
            messages["texts"].append("the standby's reply")
            return "good"

        @bay.role(standby=standby, pure=True)
        def answer(messages):
            release.wait()
            seen.append((current_step().mode, [*messages["texts"]], messages["lock"]))
            messages["texts"].clear()

        messages = {"texts": ["hello"], "lock": lock}
        assert answer(messages) == "good"
        release.set()
        await bay.asettle()

        assert seen == [("probe", ["hello"], lock)]
        assert messages["texts"] == ["hello", "the standby's reply"]

    @pytest.mark.parametrize("limit", ["shadows_at_once", "shadows_per_hour"])
    def test_probes_have_a_budget(self, bay, new_bay, limit):
        bay = new_bay(health={"detector": "none", "probe_every": 1}, review={limit: 2})
        release = threading.Event()
        answer = bay.role("answer", standby=good, pure=True)(lambda question: release.wait())

        for _ in range(5):
            answer("why?")
        release.set()
        bay.settle()
        answer("why?")
        bay.settle()

        assert len(bay.reviews(mode="probe")) == (3 if limit == "shadows_at_once" else 2)

    async def test_a_probe_that_hangs_fails(self, bay, new_bay):
        bay = new_bay(health={"detector": "none", "probe_every": 1}, review={"shadow_timeout": 0.2})

        @bay.role(standby=good, pure=True)
        async def answer(question):
            await asyncio.Event().wait()

        await answer("why?")
        with pytest.raises(SickbayError, match="asettle"):
            bay.settle()
        await bay.asettle()

        assert [review.score for review in bay.reviews(mode="probe")] == [0]

    def test_a_probe_outlives_the_event_loop_of_its_request(self, bay):
        @bay.role(standby=as_async(good), pure=True)
        async def answer(question):
            await asyncio.sleep(0.1)

        asyncio.run(answer("why?"))
        bay.settle()

        assert [review.score for review in bay.reviews(mode="probe")] == [1]

    def test_a_probe_is_finished_before_the_process_exits(self, bay):
        run_script("""
            import time
            from sickbay.agents import Supervisor
            health = {"detector": "none", "probe_every": 1}
            bay = Supervisor("g", health=health, review={"startup_wait": 60})
            bay.role("answer", standby=lambda: 1, pure=True)(lambda: time.sleep(0.2))()
        """)
        assert len(bay.reviews(mode="probe")) == 1

    def test_an_impure_role_waits_for_an_operator(self, bay):
        answer = bay.role("answer", standby=who)(who)

        answer("why?"), answer("why?")
        bay.settle()

        assert bay.reviews(agent="answer") == []
        assert [alert.kind for alert in bay.alerts()] == ["waits_for_operator"]

    def test_an_impure_role_is_probed_through_its_probe_function(self, bay):
        sent = []
        bay.role("answer", standby=good, rules=is_good, probe=bad)(sent.append)("why?")
        bay.settle()

        assert sent == []
        assert [(r.agent, r.score) for r in bay.reviews(mode="probe")] == [("answer", 0)]

    def test_live_trials_give_an_isolated_agent_a_share_of_real_runs(self, bay):
        answer = bay.role("answer", standby=who, live_trials=0.2)(who)

        served = []
        for task in range(100):
            with bay.run(task):
                served.append(answer("why?"))

        assert 10 <= served.count("answer") <= 30
        assert len(bay.reviews(agent="answer", mode="probe")) == served.count("answer")
        assert {output.mode for output in bay.trail(Output)} == {"live"}
        assert len(bay.trail(Output)) == 100

    def test_a_pinned_agent_is_not_probed(self, bay):
        bay.dictate("answer", "ISOLATED", pinned=True)
        bay.role("answer", standby=good, pure=True)(good)("why?")
        bay.settle()
        assert bay.reviews(mode="probe") == []

    def test_roles_that_a_probe_calls_are_part_of_the_probe(self, bay):
        modes = []
        helper = bay.role("helper", pure=True)(lambda: modes.append(current_step().mode))

        @bay.role(standby=good, pure=True)
        def answer(question):
            with bay.run("inner"):
                helper()

        answer("why?")
        bay.settle()

        assert modes == ["probe"]
        assert bay.reviews(agent="helper") == []
        assert [output.used for output in bay.trail(Output, agent="helper")] == [False]

    @pytest.mark.parametrize("simulation", [False, True])
    def test_a_probe_never_runs_an_impure_role(self, bay, new_bay, simulation):
        health = {"detector": "none", "probe_every": 1}
        bay = new_bay(health=health, review={"simulation": simulation})
        payments = []
        pay = bay.role("pay")(lambda amount: payments.append(amount))
        bay.role("answer", standby=good, pure=True)(lambda amount: pay(amount))(5)
        bay.settle()

        assert payments == []
        assert bay.reviews(mode="probe") == []
        assert "it calls pay, which is not pure" in bay.alerts()[0].message


@pytest.mark.parametrize(("pure", "tried"), [(True, [("answer.standby", "t", 0)]), (False, [])])
async def test_on_trial_a_pure_roles_standby_tries_the_same_input_unused(bay, kind, pure, tried):
    bay.dictate("answer", trial=True)
    answer = bay.role("answer", standby=bad, rules=is_good, pure=pure)(kind(good))

    with bay.run("t"):
        assert await result(answer("why?")) == "good"
    await bay.asettle()

    assert [(each.agent, each.task, each.score) for each in bay.reviews(mode="trial")] == tried
    assert len({review.input for review in bay.reviews()}) == 1


@pytest.mark.parametrize(("settled", "scores"), [(True, [1]), (False, [1, 0, 1, 0])])
def test_canaries_test_the_judge_and_more_often_in_doubt(new_bay, settled, scores):
    bay = new_bay(review={"canary_every": 8, "canary_every_in_doubt": 2, "simulation": True})
    bay.dictate("answer", settled=settled)
    canaries = [
        Canary({"question": "2+2?"}, "4", good=True),
        Canary({"question": "2+2?"}, "5", good=False),
    ]
    judge = Judge(lambda reply, question: 1, name="lenient", canaries=canaries)
    answer = bay.role("answer", judge=judge)(good)

    for _ in range(8):
        answer("why?")

    assert [review.score for review in bay.reviews(mode="canary", agent="lenient")] == scores
    assert {review.time for review in bay.reviews()} == {None}


class TestModes:
    async def test_observe_records_all_and_changes_nothing(self, new_bay, kind):
        bay = new_bay(mode="observe", strategy="B2", health={})
        answer = bay.role("answer", standby=good, rules=is_good, pure=True)(kind(bad))

        for _ in range(4):
            assert await result(answer("why?")) == "bad"
            await bay.asettle()

        assert bay.route("answer").state == "ISOLATED"
        assert [(r.agent, r.mode) for r in bay.reviews()] == [("answer", "live")] * 4
        assert bay.events(GUARDS) == []  # Enforced, the standby would have saved each run.

    def test_observe_notes_a_timeout_but_waits_for_the_answer(self, new_bay):
        bay = new_bay(mode="observe")
        answer = bay.role("answer", timeout=0.001)(lambda: threading.Event().wait(0.02) or "late")

        assert answer() == "late"
        assert [review.score for review in bay.reviews()] == [0]

    async def test_off_only_calls_the_primary(self, new_bay, kind, monkeypatch):
        monkeypatch.setenv("SICKBAY_MODE", "off")
        bay = new_bay()
        answer = bay.role("answer", standby=good, rules=is_good, pure=True)(kind(bad))

        with bay.run("r"):
            assert await result(answer("why?")) == "bad"
        bay.score(run="r", value=1)
        bay.settle()

        # The log is still read, for the kill switch, but nothing is written to it.
        assert not any(bay.client.log.ends(TOPICS).values())
