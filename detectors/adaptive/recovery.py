"""The way back: a CUSUM over the probes, of "healthy again" against "as bad as it has been".

A blatant fault is cleared by a few good probes. A subtle one passes probes by luck, and needs more.
"""

import numpy as np

from ..compiler import kernel
from ..records import ISOLATED, NORMAL, PROBE, PROBING, Group, Record
from . import baseline, bets, tasks
from .baseline import BROKEN, LOW, accepted

AGENT_FIELDS = {
    "accuser": np.int64,  # the channel that isolated the agent
    "strikes": np.int64,
    "served": np.int64,  # scores since it was restored
    "probes": np.int64,
    "recovery": float,
    "streak": np.int64,  # probes since `recovery` was last zero
    "streak_bad": float,
    "sick_scores": float,
    "sick_bad": float,
    "setbacks": np.int64,
    "blind": bool,  # its probes are not scored on the signal that isolated it
}

NEEDED = 1.5
# A fault that has just been seen is seldom over, so the first probes must show more.
NEEDED_AT_FIRST, FIRST_PROBES = 2.75, 16
NEEDED_PER_STRIKE, MAX_STRIKES = 0.6, 12
FORGIVEN_AFTER = 100
# A few bad scores overstate a fault, so its share of spoiled outputs is drawn towards a prior.
FAULT_PRIOR, FAULT_WEIGHT = 0.25, 10.0
MILDEST_FAULT = 0.28
SLIDE = 1.0


@kernel
def begin(memory: Record, channel: int, own: Record) -> None:
    # The tighter the budget, the longer it takes for a relapse to be forgiven.
    forgiven = int(memory["served"] / (FORGIVEN_AFTER * (1 + own["strictness"])))
    memory["strikes"] = min(max(memory["strikes"] - forgiven, 0) + 1, MAX_STRIKES)
    memory["accuser"], memory["served"] = channel + 1, 0
    memory["sick_scores"], memory["sick_bad"] = own["episode_scores"], own["episode_bad"]


@kernel
def serve(memory: Record) -> None:
    memory["served"] += 1


@kernel
def end(memory: Record) -> None:
    memory["accuser"] = memory["probes"] = memory["setbacks"] = memory["streak"] = 0
    memory["recovery"] = memory["streak_bad"] = memory["sick_scores"] = memory["sick_bad"] = 0
    memory["watched_signals"] = 0


@kernel
def vindicated(memory: Record) -> bool:
    return memory["probes"] > 0 and memory["setbacks"] == 0 and not memory["blind"]


@kernel
def test(group: Group, score: Record, value: float) -> int:
    agent, memory = group.agents[score["seat"]], group.memory[score["seat"]]
    own = group.channel_memory[score["channel"]]
    is_beside_the_point = memory["accuser"] not in (0, score["channel"] + 1)
    if is_beside_the_point and score["mode"] != PROBE:
        return agent["state"]
    if np.isnan(value) and not score["rules"] < 1:
        return agent["state"]

    bad = baseline.badness(own, score, value)
    healthy, sick = bad_rates(own, memory)
    gain = bad * np.log(healthy / sick) + (1 - bad) * np.log((1 - healthy) / (1 - sick))
    # Where healthy scores scatter widely, a probe's exact score says more than whether it is low.
    scattered = min(max((healthy - 0.03) / 0.07, 0.0), 1.0)
    if scattered > 0 and not score["rules"] < 1 and not baseline.on_floor(score, value):
        task = tasks.key(score, group.channels[score["channel"]])
        total, peers = tasks.scores_on(group.group_memory[0], task)
        z = bets.surprise(own, (value - own["mean"]) / own["spread"], total, peers)
        # The log likelihood ratio of two normal distributions that lie SLIDE apart.
        gain += scattered * (SLIDE * (z + SLIDE / 2) - gain)
    memory["blind"] = is_beside_the_point
    if is_beside_the_point and gain > 0:
        # Only serving again can show that such a fault is over, so each relapse doubles the wait.
        gain /= 2.0 ** (memory["strikes"] - 1)
    memory["recovery"] += gain
    memory["probes"] += 1
    memory["streak"] += 1
    memory["streak_bad"] += bad
    if memory["recovery"] <= 0:
        memory["sick_scores"] += memory["streak"]
        memory["sick_bad"] += memory["streak_bad"]
        memory["recovery"] = memory["streak_bad"] = memory["streak"] = 0
        memory["setbacks"] += 1

    needed = NEEDED + NEEDED_AT_FIRST * max(1 - memory["probes"] / FIRST_PROBES, 0.0)
    needed += NEEDED_PER_STRIKE * max(memory["strikes"] - 1, 0) + own["strictness"] / 2
    agent["evidence"], agent["limit"] = np.exp(memory["recovery"]), np.exp(needed)
    agent["passes"] = memory["streak"]
    if memory["streak"] == 0:
        return ISOLATED
    enough = memory["streak"] >= group.policies[score["seat"]]["restore_after"]
    return NORMAL if enough and memory["recovery"] >= needed else PROBING


@kernel
def bad_rates(own: Record, memory: Record) -> tuple[float, float]:
    healthy = accepted(own, LOW, baseline.LOW_RATE, baseline.LOW_WEIGHT)
    healthy += (1 - healthy) * accepted(own, BROKEN, baseline.BROKEN_RATE, baseline.BROKEN_WEIGHT)
    healthy = min(healthy, 0.9)
    usual = healthy + (1 - healthy) * FAULT_PRIOR
    sick = (memory["sick_bad"] + FAULT_WEIGHT * usual) / (memory["sick_scores"] + FAULT_WEIGHT)
    return healthy, min(max(sick, healthy + (1 - healthy) * MILDEST_FAULT), 0.98)


def explain(decision: Record) -> str:
    needed = f"and {decision['limit']:,.0f} to 1 restores it"
    if decision["state"] == ISOLATED:
        return f"a failed probe put the odds of a recovery back to even, {needed}"
    return f"its probes put the odds of a recovery at {decision['evidence']:,.1f} to 1, {needed}"
