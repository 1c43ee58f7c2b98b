"""A supervised LangGraph node. The models are scripted, so it runs offline."""

from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph

from sickbay.agents import Supervisor
from sickbay.agents.adapters.langgraph import supervise

model = FakeListChatModel(responses=["Just reset it."])
other_model = FakeListChatModel(responses=["Hold the button for ten seconds [1]."])


def answer(state):
    return {"messages": [model.invoke(state["messages"])]}


def answer_with_other_model(state):
    return {"messages": [other_model.invoke(state["messages"])]}


def cites_a_source(update):
    return "[1]" in update["messages"][-1].text


bay = Supervisor("support")
node = supervise(bay, answer, standby=answer_with_other_model, rules=[cites_a_source], pure=True)
graph = StateGraph(MessagesState).add_node(node).add_edge(START, "answer").compile()

with bay.run("ticket-7"):
    state = graph.invoke({"messages": ["How do I reset the router?"]})
print(state["messages"][-1].text)
