import asyncio
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from pydantic_ai import (
    Agent,
    Conversation,
    DeferredToolRequests,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    Tool,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel as ScriptedModel
from support.adapters import decide, in_a_process_that_ends
from support.supervision import is_good

from sickbay.agents import RunStopped
from sickbay.agents.adapters.pydantic_ai import guard, supervise
from sickbay.streams.events.runs import ModelCall

CONVERSATION = TypeAdapter(Conversation)


def says(text, **options):
    return Agent(ScriptedModel(custom_output_text=text), name="answer", **options)


async def judge(reply):
    await says("the judge thinks aloud").run(reply)
    return 1


async def text_of(events):
    text = ""
    async for event in events:
        if isinstance(event, PartStartEvent):
            text += event.part.content
        elif isinstance(event, PartDeltaEvent):
            text += event.delta.content_delta
    assert event.result.output == text
    return text


async def test_standbys_take_over_until_the_agent_is_isolated(new_bay):
    bay = new_bay(health={"detector": "window"})
    answer = supervise(bay, says("bad"), standby=says("good"), rules=is_good, pure=True)

    for _ in range(5):
        result = await answer.run("why?")
        await bay.asettle()
        assert (result.output, len(result.all_messages())) == ("good", 2)

    assert bay.route("answer").state == "ISOLATED"
    assert [r.mode for r in bay.reviews(standby=True)] == ["takeover"] * 4 + ["live"]
    calls = bay.trail(ModelCall)
    assert [call.agent for call in calls[:2]] == ["answer", "answer.standby"]
    assert all(call.input_tokens and call.output_tokens for call in calls)


async def test_rules_can_ask_for_the_prompt_and_the_history(bay):
    seen = []
    answer = supervise(
        bay, says("good"), rules=lambda r, prompt, history: not seen.append((prompt, history))
    )

    first = await answer.run("why?")
    await answer.run("and?", message_history=first.all_messages())

    assert seen == [("why?", None), ("and?", first.all_messages())]


async def test_no_judge_or_probe_token_reaches_the_stream(isolated):
    answer = supervise(isolated, says("a probe"), standby=says("all good"), judge=judge, pure=True)

    with isolated.run("r"):
        assert (await answer.run("why?")).output == "all good"
        assert await text_of(answer.stream("why?")) == "all good"

    await isolated.asettle()
    assert {(r.mode, r.score) for r in isolated.reviews()} == {("live", 1), ("probe", 1)}


async def test_a_stream_is_taken_over_only_before_its_first_token(bay):
    async def down(messages, info):
        raise ConnectionError
        yield

    options = {"standby": says("all good"), "rules": is_good, "pure": True}
    crashes = supervise(bay, Agent(FunctionModel(stream_function=down)), "crashes", **options)

    assert await text_of(crashes.stream("why?")) == "all good"
    with pytest.raises(RunStopped):
        await text_of(supervise(bay, says("all bad"), **options).stream("why?"))


async def test_an_event_handler_hears_one_agent_and_no_probe(isolated):
    heard = []

    async def handler(ctx, events):
        heard.extend(
            [event.part.content async for event in events if event.event_kind == "part_end"]
        )

    standbys = [says("bad"), says("good")]
    answer = supervise(isolated, says("a probe"), standby=standbys, rules=is_good, pure=True)

    with pytest.raises(RunStopped):
        await answer.run("why?", event_stream_handler=handler)

    await isolated.asettle()
    assert (heard, len(isolated.reviews(mode="probe"))) == (["bad"], 1)


def refunding(bay, refunds):
    @guard(bay, impact="high")
    def refund(ctx: RunContext[str], order: str, amount: int = 5) -> str:
        """Pays an order back."""
        refunds.append((ctx.deps, order, amount))
        return "good, refunded"

    agent = Agent(ScriptedModel(), tools=[refund], output_type=[str, DeferredToolRequests])
    return supervise(bay, agent, "answer", standby=says("a standby"), pure=True)


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval_outlives_the_process_that_asked(new_bay, approve):
    saved, refunds = Path("conversation.json"), []

    def ask(bay):
        result = asyncio.run(refunding(bay, refunds).run("Refund me", deps="db"))
        assert (len(result.output.approvals), refunds) == (1, [])
        saved.write_bytes(CONVERSATION.dump_json(result.conversation))

    in_a_process_that_ends(ask)
    bay = new_bay()
    answer = refunding(bay, refunds)

    def resume():
        return asyncio.run(answer.resume(CONVERSATION.validate_json(saved.read_bytes()), deps="db"))

    assert isinstance(resume().output, DeferredToolRequests)
    assert (refunds, bay.reviews()) == ([], [])

    assert decide(bay, approve=approve) == {"order": "a", "amount": 5}
    assert ("refunded" if approve else "was denied") in resume().output
    resume()
    assert refunds == ([("db", "a", 5)] if approve else [])
    assert not any(review.failed for review in bay.reviews())


async def test_a_run_is_suspended_while_it_waits_and_asking_again_is_no_loop(bay):
    answer = refunding(bay, [])

    with bay.run("r") as waiting:
        result = await answer.run("Refund me", deps="db")
    with bay.run("r") as finished:
        for _ in range(1):
            result = await answer.resume(result.conversation, deps="db")
        decide(bay, approve=True)
        await answer.resume(result.conversation, deps="db")

    assert (waiting.status, finished.status) == ("suspended", "succeeded")


async def test_a_paused_stream_ends_with_its_requests_and_is_not_scored(bay):
    events = [event async for event in refunding(bay, []).stream("Refund me", deps="db")]

    assert len(events[-1].result.output.approvals) == 1
    assert bay.reviews() == []


async def test_resuming_never_approves_a_tool_that_is_not_guarded(bay):
    calls = []
    own = Tool(lambda: calls.append(1), name="own", requires_approval=True)
    agent = Agent(ScriptedModel(), tools=[own], output_type=[str, DeferredToolRequests])
    answer = supervise(bay, agent, "answer")
    paused = await answer.run("Go")

    with pytest.raises(Exception, match=r"(?i)deferred|results"):
        await answer.resume(paused.conversation)

    assert (calls, bay.reviews()) == ([], [])


async def test_the_cost_guard_sees_an_agents_model_calls(new_bay):
    bay = new_bay(guards={"cost_per_run": 1})

    with pytest.raises(RunStopped) as stop:
        await supervise(bay, says("unpriced")).run("why?")

    assert (stop.value.reason, bay.reviews()) == ("cost_limit_exceeded", [])
