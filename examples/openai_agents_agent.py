"""A supervised agent of the OpenAI Agents SDK. The models are scripted, so it runs offline."""

import asyncio

from agents.testing import ScriptedModel, assistant_message

from agents import Agent, set_tracing_disabled
from sickbay.agents import Supervisor
from sickbay.agents.adapters.openai_agents import supervise

set_tracing_disabled(True)

model = ScriptedModel([[assistant_message("Just reset it.")]])
other_model = ScriptedModel([[assistant_message("Hold the button for ten seconds [1].")]])
agent = Agent("answer", instructions="Cite the manual.", model=model)


def cites_a_source(reply):
    return "[1]" in reply


bay = Supervisor("support")
standby = agent.clone(model=other_model)
answer = supervise(bay, agent, standby=standby, rules=[cites_a_source], pure=True)

with bay.run("ticket-7"):
    result = asyncio.run(answer.run("How do I reset the router?"))
print(result.final_output)
