"""`window`: isolate an agent when too many of its latest scores are below a fixed threshold."""

import numpy as np

from .compiler import kernel
from .limits import MAX_WINDOW
from .machine import Detector, count_pass, explain_passes
from .records import ISOLATED, NORMAL, PROBES, WATCH, Group, Record, record

WINDOW_FIELDS = {
    "count": np.int64,
    "next": np.int64,
    "lows": np.int64,
    "low": (np.int8, MAX_WINDOW),
}


@kernel
def observe(group: Group, score: Record) -> int:
    agent = group.agents[score["seat"]]
    policy = group.policies[score["seat"]]
    memory = group.memory[score["seat"]]
    if not np.isnan(score["value"]):
        slide(memory, policy["window"], score["value"] < policy["threshold"])
    elif score["rules"] < policy["threshold"]:
        # With no judge's score, broken rules still count, but kept ones must not dilute them.
        slide(memory, policy["window"], True)
    return by_count(agent, policy, memory["lows"])


@kernel
def probe(group: Group, score: Record) -> int:
    return judge_probe(group, score, group.policies[score["seat"]]["threshold"])


@kernel
def reset(group: Group, seat: int) -> None:
    memory = group.memory[seat]
    memory["count"] = memory["next"] = memory["lows"] = 0


@kernel
def slide(memory: Record, window: int, low: bool) -> None:
    place = memory["next"]
    if memory["count"] < window:
        memory["count"] += 1
    else:
        memory["lows"] -= memory["low"][place]
    memory["low"][place] = low
    memory["lows"] += low
    memory["next"] = place + 1 if place + 1 < window else 0


@kernel
def by_count(agent: Record, policy: Record, lows: float) -> int:
    agent["evidence"] = lows
    agent["limit"] = policy["isolate_at"]
    if lows >= policy["isolate_at"]:
        return ISOLATED
    return WATCH if lows >= policy["watch_at"] else NORMAL


@kernel
def judge_probe(group: Group, score: Record, threshold: float) -> int:
    broke_a_rule = score["rules"] < 1
    if np.isnan(score["value"]) and not broke_a_rule:
        # The judge abstained: the probe cannot pass, and the agent is not to blame.
        return group.agents[score["seat"]]["state"]
    fails_by_rule = broke_a_rule and group.policies[score["seat"]]["probes_keep_rules"]
    return count_pass(group, score, score["value"] >= threshold and not fails_by_rule)


def explain(decision: Record, policy: Record) -> str:
    if decision["cause"] == PROBES:
        return explain_passes(decision)
    return (
        f"{decision['evidence']:g} of its last {policy['window']} scores are below "
        f"{policy['threshold']:g}, and {policy['isolate_at']} isolate it"
    )


READS = frozenset(
    {"threshold", "window", "watch_at", "isolate_at"}
    | {"probe_every", "probes_keep_rules", "restore_after"}
)
WINDOW = Detector(observe, probe, reset, explain, memory=record(**WINDOW_FIELDS), reads=READS)
