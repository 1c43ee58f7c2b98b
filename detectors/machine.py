"""The four-state machine that every detector drives.

    NORMAL <-> WATCH -> ISOLATED <-> PROBING -> NORMAL

The machine decides which scores may be read; a detector decides what they mean.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from .compiler import Loop, kernel
from .records import (
    ABSENT,
    ADVICE,
    CANARY,
    ISOLATED,
    NEW,
    NORMAL,
    OPERATOR,
    POLICY,
    PROBE,
    PROBES,
    PROBING,
    SCORES,
    Group,
    Record,
    Records,
    record,
)

Verdict = Callable[[Group, Record], int]
"""Reads one score and answers with the state that its agent should be in."""
Action = Literal["isolate", "restore", "pin", "unpin", "rebaseline"]

NOTHING = record(unused=np.int64)
LEVEL_SPAN = 10


@dataclass(frozen=True, eq=False)
class Detector:
    """`observe`, `probe` and `reset` are `@kernel` functions: no I/O, no clock, no randomness."""

    observe: Verdict
    """For an agent in service: NORMAL, WATCH or ISOLATED."""
    probe: Verdict
    """For an isolated agent: ISOLATED, PROBING or NORMAL."""
    reset: Callable[[Group, int], None]
    """Drops the evidence against the agent in that seat, and keeps what was learned of it."""
    explain: Callable[[Record, Record], str]
    """From a decision and its agent's policy, a clause that gives the numbers."""
    memory: np.dtype[np.void] = NOTHING
    channel_memory: np.dtype[np.void] = NOTHING
    group_memory: np.dtype[np.void] = NOTHING
    reads: frozenset[str] = frozenset(POLICY.names or ()) - {"options"}
    """The settings that matter to it. Changing another is refused, as it would do nothing."""
    options: Mapping[str, float] = field(default_factory=dict[str, float])
    """Up to eight settings of its own, with their defaults."""
    version: int = 1
    """Raise it when decisions or memory change. Stored memory of another version is dropped."""
    compiles: bool = True
    """False for code that numba cannot compile. It then always runs as Python."""
    allocates: bool = True
    """False promises that it makes no arrays, and can make it several times faster."""

    @cached_property
    def loop(self) -> Loop:
        decide = _loop(self.observe, self.probe, self.reset)
        return Loop(decide, compiles=self.compiles, allocates=self.allocates)


def _loop(
    observe: Verdict, probe: Verdict, reset: Callable[[Group, int], None]
) -> Callable[[Records, int, Records, tuple[Records, ...]], tuple[int, int]]:
    def decide(
        scores: Records, start: int, decisions: Records, arrays: tuple[Records, ...]
    ) -> tuple[int, int]:
        """Reads scores until `decisions` is full. Returns the next row and the decisions made."""
        # Numba takes a plain tuple from Python far faster than a named one.
        group = Group(*arrays)
        made = 0
        for row in range(start, len(scores)):
            if made == len(decisions):
                return row, made
            score = scores[row]
            if score["seat"] == ABSENT:
                continue
            agent = group.agents[score["seat"]]
            if not _may_read(group, agent, score):
                continue
            was_serving = serving(agent)
            _meet(group, agent, score)
            agent["cause"] = SCORES if was_serving else PROBES
            state = observe(group, score) if was_serving else probe(group, score)
            if agent["pinned"]:
                state = agent["state"]
            if state == agent["state"]:
                if agent["revision"] > 0 and not agent["news"]:
                    continue
                if agent["cause"] in (SCORES, PROBES):
                    agent["cause"] = ADVICE if agent["revision"] else NEW
            _move(agent, state, row)
            decisions[made] = agent
            made += 1
            if serving(agent) and not was_serving:
                reset(group, score["seat"])
        return len(scores), made

    return decide


def override(detector: Detector, group: Group, seat: int, action: Action) -> Records:
    """An operator's decision. An agent that was isolated by hand stays out until restored."""
    agent = group.agents[seat]
    restores = action in ("restore", "rebaseline")
    if action == "rebaseline":
        group.memory[seat] = 0
        group.channel_memory[group.channels["seat"] == seat] = 0
        agent["settled"] = False
    if restores:
        detector.reset(group, seat)
        agent["evidence"] = 0
    agent["pinned"] = action in ("isolate", "pin")
    agent["cause"] = OPERATOR
    _move(
        agent, NORMAL if restores else ISOLATED if action == "isolate" else agent["state"], ABSENT
    )
    return group.agents[seat : seat + 1].copy()


@kernel
def serving(agent: Record) -> bool:
    return agent["state"] < ISOLATED


@kernel
def count_pass(group: Group, score: Record, passed: bool) -> int:
    """The plain way back: `restore_after` passed probes in a row."""
    agent = group.agents[score["seat"]]
    agent["passes"] = agent["passes"] + 1 if passed else 0
    agent["evidence"] = agent["passes"]
    agent["limit"] = group.policies[score["seat"]]["restore_after"]
    if not passed:
        return ISOLATED
    return NORMAL if agent["evidence"] >= agent["limit"] else PROBING


def explain_passes(decision: Record) -> str:
    if decision["evidence"] == 0:
        return f"a probe failed, and {decision['limit']:.0f} must pass in a row"
    return f"{decision['evidence']:.0f} of {decision['limit']:.0f} probes passed in a row"


@kernel
def _may_read(group: Group, agent: Record, score: Record) -> bool:
    # An output made before the agent last left or re-entered service says nothing about it now.
    if score["epoch"] != ABSENT and score["epoch"] < agent["epoch"]:
        return False
    if serving(agent):
        return True
    if agent["pinned"]:
        return False
    if score["mode"] in (PROBE, CANARY):
        return True
    # Other scores of an isolated agent stand in for probes, so they are read at the same cadence.
    channel = group.channels[score["channel"]]
    if channel["epoch"] != agent["epoch"]:
        channel["epoch"] = agent["epoch"]
        channel["waited"] = 0
    channel["waited"] += 1
    return channel["waited"] % group.policies[score["seat"]]["probe_every"] == 0


@kernel
def _meet(group: Group, agent: Record, score: Record) -> None:
    agent["channel"] = score["channel"]
    agent["standby"] = score["standby"]
    agent["is_judge"] = score["mode"] == CANARY
    value = score["rules"] if np.isnan(score["value"]) else score["value"]
    if not np.isnan(value):
        agent["scores"] += 1
        agent["level"] += (value - agent["level"]) / min(agent["scores"], LEVEL_SPAN)


@kernel
def _move(agent: Record, state: int, row: int) -> None:
    if serving(agent) != (state < ISOLATED):
        agent["epoch"] += 1
        agent["passes"] = 0
        agent["trial"] = False
    agent["previous"] = agent["state"]
    agent["state"] = state
    agent["revision"] += 1
    agent["row"] = row
    agent["news"] = False
