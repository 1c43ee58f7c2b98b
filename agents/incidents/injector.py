"""Applies a scenario's faults. Its records go to the scorer alone, and never into the log."""

import json
from dataclasses import replace
from random import Random
from typing import NamedTuple

from ..context import current_step
from ..models import Model, Reply, Request
from .faults import Ask, Prompt
from .forms import Form
from .scenarios import Scenario


class Attempt(NamedTuple):
    injected: bool
    answer: Form


def run_id(group: str, task: int) -> str:
    return f"{group}-{task}"


def task_of(run: str) -> int:
    return int(run.rpartition("-")[2])


class Injector:
    """Each draw depends on the seed, task and agent alone, so strategies meet the same faults."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.attempts: dict[tuple[int, str], Attempt] = {}
        """By task and agent."""
        self._scenario = scenario
        self._seed = seed

    def answer(self, ask: Ask, prompt: Prompt) -> Form:
        task, agent = _place()
        fault = self._scenario.faults.get(agent)
        draw = self._strike(task, agent) if fault else None
        answer = fault(ask, prompt, draw) if fault and draw else ask(prompt)
        self.attempts[task, agent] = Attempt(draw is not None, answer)
        return answer

    def judge(self, model: Model) -> Model:
        return _HarshJudge(model, self) if self._scenario.harsh_judge else model

    def strikes_the_judge(self) -> bool:
        task, agent = _place()
        return self._strike(task, f"judge of {agent}") is not None

    def _strike(self, task: int, target: str) -> Random | None:
        draw = Random(f"fault {self._seed} {task} {target}")
        return draw if draw.random() < self._scenario.probability(task) else None


class _HarshJudge(Model):
    def __init__(self, judge: Model, injector: Injector) -> None:
        super().__init__(judge.name)
        self.provider = judge.provider
        self._judge = judge
        self._injector = injector

    def complete(self, request: Request) -> Reply:
        reply = self._judge.complete(request)
        if not self._injector.strikes_the_judge():
            return reply
        return replace(reply, text=json.dumps({"reason": "It is not good enough.", "score": 0}))


def _place() -> tuple[int, str]:
    step = current_step()
    assert step, "agents and judges work inside a step"
    return task_of(step.run.id), step.agent
