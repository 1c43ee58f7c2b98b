import asyncio
from pathlib import Path

import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic import BaseModel
from support.adapters import decide, in_a_process_that_ends
from support.supervision import is_good

from agents import Agent, RunContextWrapper, RunHooks, Runner, SQLiteSession
from sickbay.agents import RunStopped
from sickbay.agents.adapters.openai_agents import guard, supervise
from sickbay.streams.events.runs import ModelCall


def says(text, name="answer"):
    return Agent(name, model=ScriptedModel([[assistant_message(text)]] * 10))


async def judge(reply):
    await Runner.run(says("the judge thinks aloud"), reply)
    return 1


async def text_of(events):
    events = [event async for event in events]
    raw = [event.data for event in events if event.type == "raw_response_event"]
    text = "".join(each.delta for each in raw if each.type == "response.output_text.delta")
    assert [event.type for event in events].count("agent_updated_stream_event") == 1
    assert events[-1].result.final_output == text
    return text


async def test_standbys_take_over_until_the_agent_is_isolated(new_bay):
    bay = new_bay(health={"detector": "window"})
    answer = supervise(bay, says("bad"), standby=says("good", "spare"), rules=is_good, pure=True)

    for _ in range(5):
        assert (await answer.run("why?")).final_output == "good"
        await bay.asettle()

    assert bay.route("answer").state == "ISOLATED"
    assert [r.mode for r in bay.reviews(standby=True)] == ["takeover"] * 4 + ["live"]
    assert [call.agent for call in bay.trail(ModelCall)[:2]] == ["answer", "answer.standby"]


async def test_a_session_keeps_only_the_output_that_was_used(bay):
    session, standby = SQLiteSession("thread"), says("good")
    answer = supervise(bay, says("bad"), standby=standby, rules=is_good, pure=True)

    await answer.run("why?", session=session)
    await answer.run("and?", session=session)

    items = await session.get_items()
    assert (len(items), "bad" in str(items)) == (4, False)
    assert len(standby.model.calls[-1].input) == 3


async def test_no_judge_or_probe_reaches_the_stream_the_hooks_or_the_session(isolated):
    session, heard = SQLiteSession("thread"), []

    class Hooks(RunHooks):
        async def on_agent_end(self, context, agent, output):
            heard.append(output)

    answer = supervise(isolated, says("a probe"), standby=says("all good"), judge=judge, pure=True)

    with isolated.run("r"):
        events = answer.stream("why?", session=session, hooks=Hooks())
    assert await text_of(events) == "all good"

    await isolated.asettle()
    assert [(r.mode, r.score) for r in isolated.reviews(task="r")] == [("live", 1), ("probe", 1)]
    assert (heard, len(await session.get_items())) == (["all good"], 2)


async def test_a_stream_is_taken_over_only_before_its_first_token(bay):
    options = {"standby": says("all good"), "rules": is_good, "pure": True}
    crashes = supervise(bay, Agent("crashes", model=ScriptedModel([ConnectionError()])), **options)

    assert await text_of(crashes.stream("why?")) == "all good"
    with pytest.raises(RunStopped):
        await text_of(supervise(bay, says("all bad"), **options).stream("why?"))

    assert [call.error for call in bay.trail(ModelCall, agent="crashes")] == ["ConnectionError"]


class Order(BaseModel):
    id: str
    amount: int


def refunding(bay, refunds, *script):
    @guard(bay, impact="high")
    def refund(ctx: RunContextWrapper[dict], order: Order) -> str:
        """Pays an order back."""
        refunds.append((ctx.context, order))
        return "refunded"

    agent = Agent("answer", model=ScriptedModel(script), tools=[refund])
    return supervise(bay, agent, standby=agent.clone(name="spare"), pure=True)


ASKS_FOR_A_REFUND = [function_call("refund", {"order": {"id": "a", "amount": "5"}}, call_id="c1")]


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval_outlives_the_process_that_asked_and_its_route(new_bay, approve):
    saved, refunds = Path("state.json"), []

    def ask(bay):
        answer = refunding(bay, refunds, ASKS_FOR_A_REFUND)
        result = asyncio.run(answer.run("Refund me", context={"db": "old"}))
        assert (len(result.interruptions), refunds) == (1, [])
        saved.write_text(result.to_state().to_string())

    in_a_process_that_ends(ask)
    bay = new_bay()
    bay.dictate("answer", "ISOLATED", pinned=True)
    answer = refunding(bay, refunds, *[[assistant_message("done")]] * 2)

    def resume():
        return asyncio.run(answer.resume(saved.read_text(), context={"db": "new"}))

    assert len(resume().interruptions) == 1
    assert (refunds, bay.reviews()) == ([], [])

    assert decide(bay, approve=approve) == {"order": {"$type": "Order", "id": "a", "amount": 5}}
    assert ("refunded" if approve else "was denied") in str(resume().to_input_list())
    resume()
    assert refunds == ([({"db": "new"}, Order(id="a", amount=5))] if approve else [])
    assert {(review.agent, review.failed) for review in bay.reviews()} == {
        ("answer.standby", False)
    }


async def test_approving_in_the_sdk_alone_runs_nothing(bay):
    refunds = []
    answer = refunding(bay, refunds, ASKS_FOR_A_REFUND)
    paused = [event async for event in answer.stream("Refund me")][-1].result
    state = paused.to_state()
    state.approve(paused.interruptions[0])

    with pytest.raises(Exception, match="waits for approval"):
        await answer.resume(state.to_string())

    assert (refunds, bay.reviews()) == ([], [])


async def test_a_guards_stop_is_not_turned_into_text_for_the_model(bay):
    @guard(bay, impact="medium")
    async def restock(item: str) -> str:
        return "ok"

    script = [[function_call("restock", {"item": "a"}, call_id=f"c{n}")] for n in range(9)]
    answer = supervise(bay, Agent("answer", model=ScriptedModel(script), tools=[restock]))

    with pytest.raises(RunStopped) as stop:
        await answer.run("Go")

    assert (stop.value.reason, bay.reviews()) == ("loop_detected", [])


async def test_the_cost_guard_sees_an_agents_model_calls(new_bay):
    bay = new_bay(guards={"cost_per_run": 1})

    with pytest.raises(RunStopped) as stop:
        await supervise(bay, says("unpriced")).run("why?")

    assert (stop.value.reason, bay.reviews()) == ("cost_limit_exceeded", [])
