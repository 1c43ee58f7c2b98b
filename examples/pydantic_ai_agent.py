"""A supervised pydantic-ai agent. The models are scripted, so it runs offline."""

import asyncio
import os

from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from sickbay.agents import Supervisor
from sickbay.agents.adapters.pydantic_ai import supervise

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = os.environ["PYDANTIC_AI_NO_BANNER"] = "1"

agent = Agent(TestModel(custom_output_text="Just reset it."), name="answer")
other_agent = Agent(TestModel(custom_output_text="Hold the button for ten seconds [1]."))


def cites_a_source(reply):
    return "[1]" in reply


bay = Supervisor("support")
answer = supervise(bay, agent, standby=other_agent, rules=[cites_a_source], pure=True)

with bay.run("ticket-7"):
    result = asyncio.run(answer.run("How do I reset the router?"))
print(result.output)
