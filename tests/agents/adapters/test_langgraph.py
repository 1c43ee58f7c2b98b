from typing import Literal, TypedDict

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, interrupt
from support.adapters import decide, in_a_process_that_ends

from sickbay.agents import RunStopped
from sickbay.agents.adapters.langgraph import guard, supervise
from sickbay.streams.events.runs import ModelCall

QUESTION = {"messages": ["why?"]}
THREAD = {"configurable": {"thread_id": "t", "tenant": "acme"}}


def graph_of(node, checkpointer=None):
    builder = StateGraph(MessagesState).add_node("answer", node).add_edge(START, "answer")
    return builder.compile(checkpointer)


def plain(text, **fields):
    def answer(state, config: RunnableConfig, writer):
        writer(text)
        model = FakeListChatModel(responses=[text], **fields)
        return {"messages": [model.invoke(state["messages"], config)]}

    return answer


def asynchronous(text, **fields):
    async def answer(state, runtime):
        runtime.stream_writer(text)
        model = FakeListChatModel(responses=[text], **fields)
        return {"messages": [await model.ainvoke(state["messages"])]}

    return answer


def subgraph(text, **fields):
    return graph_of(plain(text, **fields))


@pytest.fixture(params=[plain, asynchronous, subgraph])
def says(request):
    return request.param


def is_good(update):
    return "good" in update["messages"][-1].text


def judge(update):
    return len(FakeListChatModel(responses=["the judge thinks aloud"]).invoke("Right?").text) > 0


async def streamed(graph):
    text, written = "", []
    async for _, mode, chunk in graph.astream(
        QUESTION, stream_mode=["messages", "custom"], subgraphs=True
    ):
        if mode == "custom":
            written.append(chunk)
        elif chunk[0].type != "human":
            text += chunk[0].text
    return text, written


async def test_standbys_take_over_until_the_node_is_isolated(new_bay, says):
    bay = new_bay(health={"detector": "window"})
    node = supervise(bay, says("bad"), "answer", standby=says("good"), rules=is_good, pure=True)
    graph = graph_of(node)

    for _ in range(5):
        state = await graph.ainvoke(QUESTION)
        await bay.asettle()
        assert [message.text for message in state["messages"]] == ["why?", "good"]

    assert bay.route("answer").state == "ISOLATED"
    assert [r.mode for r in bay.reviews(standby=True)] == ["takeover"] * 4 + ["live"]
    assert [call.agent for call in bay.trail(ModelCall)[:2]] == ["answer", "answer.standby"]


async def test_no_judge_or_probe_token_reaches_the_stream(isolated, new_bay, says):
    # In line, so that the probe runs while the stream is still open.
    bay = new_bay(health={"detector": "none", "probe_every": 1}, review={"simulation": True})
    node = supervise(bay, says("a probe"), "answer", standby=says("good"), judge=judge, pure=True)

    assert await streamed(graph_of(node)) == ("good", ["good"])

    assert [(r.mode, r.score) for r in bay.reviews()] == [("live", 1), ("probe", 1)]
    assert [call.purpose for call in bay.trail(ModelCall)] == ["agent", "judge"] * 2


async def test_a_streamed_node_is_taken_over_only_before_its_first_token(bay, says):
    def run(primary):
        node = supervise(bay, primary, "answer", standby=says("good"), rules=is_good, pure=True)
        return streamed(graph_of(node))

    assert (await run(says("bad", error_on_chunk_number=0)))[0] == "good"
    assert (await run(plain("bad", tags=["nostream"])))[0] == "good"
    for shown in says("bad"), subgraph("bad", tags=["nostream"]):
        with pytest.raises(RunStopped):
            await run(shown)


def asks_a_person(state):
    return {"messages": [AIMessage(interrupt("Is this right?"))]}


@pytest.mark.parametrize("node", [asks_a_person, graph_of(asks_a_person)])
def test_an_interrupt_never_counts_against_a_node_or_its_probe(isolated, node):
    supervised = supervise(isolated, node, "answer", standby=[node, plain("good")], pure=True)
    graph = graph_of(supervised, InMemorySaver())

    assert graph.invoke(QUESTION, THREAD)["__interrupt__"][0].value == "Is this right?"
    assert graph.invoke(Command(resume="yes"), THREAD)["messages"][-1].text == "yes"

    isolated.settle()
    assert [(r.agent, r.score) for r in isolated.reviews()] == [("answer.standby", 1)]


def test_a_probe_keeps_the_users_configuration_and_leaves_no_checkpoint(isolated):
    tenants, saver = [], InMemorySaver()

    def probed(state, config):
        tenants.append(config["configurable"]["tenant"])
        return {"messages": [AIMessage("from the probe")]}

    node = supervise(isolated, graph_of(probed), "answer", standby=plain("good"), pure=True)
    graph_of(node, saver).invoke(QUESTION, THREAD)
    isolated.settle()

    assert tenants == ["acme"]
    assert "from the probe" not in str(list(saver.list(None)))


def test_a_node_keeps_its_name_its_input_schema_and_its_destinations(bay):
    class Private(TypedDict):
        note: str

    def triage(given: Private) -> Command[Literal["answer"]]:
        return Command(goto="answer")

    builder = StateGraph(MessagesState).add_node(supervise(bay, triage))

    assert builder.nodes["triage"].input_schema is Private
    assert builder.nodes["triage"].ends == ("answer",)


def refunding(bay, refunds, saver):
    @guard(bay, impact="high")
    def refund(order: str, runtime: ToolRuntime, amount: int = 5) -> str:
        """Pays an order back."""
        refunds.append((runtime.tool_call_id, order, amount))
        return "refunded"

    agent = graph_of(ToolNode([refund]))
    return graph_of(supervise(bay, agent, "answer", standby=plain("a standby"), pure=True), saver)


async def test_an_async_tool_suspends_its_run_with_no_supervised_node(bay):
    @guard(bay, impact="high")
    async def refund(order: str) -> str:
        """Pays an order back."""
        return "refunded"

    graph = graph_of(ToolNode([refund]), InMemorySaver())
    call = {"name": "refund", "args": {"order": "a"}, "id": "c1"}

    with bay.run("r") as waiting:
        await graph.ainvoke({"messages": [AIMessage("", tool_calls=[call])]}, THREAD)
    decide(bay, approve=True)
    with bay.run("r") as finished:
        state = await graph.ainvoke(Command(resume=True), THREAD)

    assert (waiting.status, finished.status) == ("suspended", "succeeded")
    assert state["messages"][-1].text == "refunded"


async def test_resuming_repeats_no_call_that_had_finished(bay, kind):
    done = []

    def act(what: str) -> str:
        """Has an effect."""
        done.append(what)
        return f"did {what}"

    impacts = {"edit": "medium", "send": "high", "pay": "high"}
    tools = [guard(bay, name, impact=impact)(kind(act)) for name, impact in impacts.items()]
    calls = [{"name": name, "args": {"what": name}, "id": name} for name in impacts]
    graph = graph_of(ToolNode(tools), InMemorySaver())

    await graph.ainvoke({"messages": [AIMessage("", tool_calls=calls)]}, THREAD)
    for tool in "send", "pay":
        decide(bay, approve=True, tool=tool)
        state = await graph.ainvoke(Command(resume=True), THREAD)

    assert sorted(done) == ["edit", "pay", "send"]
    assert [each.text for each in state["messages"][1:]] == ["did edit", "did send", "did pay"]


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval_outlives_the_process_that_asked(new_bay, approve):
    refunds = []
    call = {"name": "refund", "args": {"order": "a"}, "id": "c1"}

    def ask(bay):
        with SqliteSaver.from_conn_string("graph.db") as saver:
            asking = {"messages": [AIMessage("", tool_calls=[call])]}
            [pause] = refunding(bay, refunds, saver).invoke(asking, THREAD)["__interrupt__"]
        assert (bool(pause.value["sickbay_case"]), refunds) == (True, [])

    in_a_process_that_ends(ask)
    bay = new_bay()
    with SqliteSaver.from_conn_string("graph.db") as saver:
        graph = refunding(bay, refunds, saver)
        for _ in range(3):
            assert "__interrupt__" in graph.invoke(Command(resume="approved"), THREAD)
        assert (refunds, bay.reviews()) == ([], [])

        assert decide(bay, approve=approve) == {"order": "a", "amount": 5}
        state = graph.invoke(Command(resume=True), THREAD)

    assert ("refunded" if approve else "was denied") in state["messages"][-1].text
    assert refunds == ([("c1", "a", 5)] if approve else [])
    assert [review.failed for review in bay.reviews()] == [False]


async def test_the_cost_guard_sees_a_nodes_model_calls(new_bay, says):
    bay = new_bay(guards={"cost_per_run": 1})
    with pytest.raises(RunStopped, match="FakeListChatModel"):
        await graph_of(supervise(bay, says("unpriced"), "answer")).ainvoke(QUESTION)
