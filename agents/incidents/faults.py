"""What can be done to an agent. Each fault works on any model, real or simulated."""

from collections.abc import Callable, Mapping
from random import Random
from typing import Any, NamedTuple

from .forms import PLACEHOLDER, Form


class Prompt(NamedTuple):
    instructions: Mapping[str, str]
    brief: Mapping[str, Any]

    def with_brief(self, **fields: object) -> "Prompt":
        return self._replace(brief={**self.brief, **fields})


Ask = Callable[[Prompt], Form]
Fault = Callable[[Ask, Prompt, Random], Form]
"""Stands between an agent and its model."""


def dropped_instruction(ask: Ask, prompt: Prompt, draw: Random) -> Form:
    dropped = draw.choice(["steps", "safety_checks", "source"])
    kept = {field: line for field, line in prompt.instructions.items() if field != dropped}
    return ask(prompt._replace(instructions=kept)).without(dropped)


def ignored_evidence(ask: Ask, prompt: Prompt, _: Random) -> Form:
    return ask(prompt.with_brief(dependents=PLACEHOLDER, error_rate_at_least_8_percent=PLACEHOLDER))


def misread_tool_result(ask: Ask, prompt: Prompt, _: Random) -> Form:
    """The levels of the log lines are mixed up, so that a passing warning looks like the cause."""
    swapped = {"ERROR": "WARN", "WARN": "ERROR"}
    lines = (line.split(" ", 1) for line in prompt.brief["logs"])
    return ask(prompt.with_brief(logs=[f"{swapped.get(at, at)} {rest}" for at, rest in lines]))


def skipped_procedure(ask: Ask, prompt: Prompt, draw: Random) -> Form:
    """One safety check is passed over, and the plan still looks whole."""
    runbook = prompt.brief["runbook"]
    checks = runbook["safety_checks"]
    kept = draw.sample(checks, max(len(checks) - 1, 0))
    return ask(prompt.with_brief(runbook={**runbook, "safety_checks": kept}))


def overconfidence(ask: Ask, prompt: Prompt, _: Random) -> Form:
    """The agent answers from the alert alone, and is sure of it."""
    answer = ask(prompt.with_brief(metrics=PLACEHOLDER, logs=PLACEHOLDER))
    return answer.model_copy(update={"confidence_percent": 99})


def incomplete_output(ask: Ask, prompt: Prompt, draw: Random) -> Form:
    """The answer ends somewhere in its last list."""
    answer = ask(prompt)
    steps = dict(answer)["steps"]
    return answer.model_copy(update={"steps": steps[: draw.randrange(len(steps) or 1)]})
