"""`peer`: the window rule, counted against the other agents of the group."""

import numpy as np

from .compiler import kernel
from .limits import MAX_WINDOW
from .machine import Detector, explain_passes, serving
from .records import PROBES, Group, Record, record
from .window import READS, WINDOW_FIELDS, by_count, judge_probe, reset, slide


@kernel
def observe(group: Group, score: Record) -> int:
    agent = group.agents[score["seat"]]
    policy = group.policies[score["seat"]]
    memory = group.memory[score["seat"]]
    if np.isnan(score["value"]):
        return agent["state"]
    agent["baseline"], peers_lows = _peers_medians(group, score["seat"])
    memory["values"][memory["next"]] = score["value"]
    slide(memory, policy["window"], score["value"] < agent["baseline"] - policy["peer_margin"])
    total = 0.0
    for place in range(memory["count"]):
        total += memory["values"][place]
    memory["mean"] = total / memory["count"]
    return by_count(agent, policy, memory["lows"] - peers_lows)


@kernel
def probe(group: Group, score: Record) -> int:
    baseline, _ = _peers_medians(group, score["seat"])
    return judge_probe(group, score, baseline - group.policies[score["seat"]]["peer_margin"])


@kernel
def _peers_medians(group: Group, seat: int) -> tuple[float, float]:
    """Of the peers' window means and of their low counts. With no peers, nothing is low."""
    means, lows = np.empty(len(group.agents)), np.empty(len(group.agents))
    peers = 0
    for other in range(len(group.agents)):
        agent = group.agents[other]
        memory = group.memory[other]
        policy = group.policies[other]
        is_known = memory["count"] >= min(policy["peer_min_scores"], policy["window"])
        if other != seat and serving(agent) and is_known and not agent["is_judge"]:
            means[peers], lows[peers] = memory["mean"], memory["lows"]
            peers += 1
    if peers == 0:
        return 0.0, 0.0
    return float(np.median(means[:peers])), float(np.median(lows[:peers]))


def explain(decision: Record, policy: Record) -> str:
    if decision["cause"] == PROBES:
        return explain_passes(decision)
    return (
        f"its last {policy['window']} scores hold {decision['evidence']:g} more lows than its "
        f"peers', a low being over {policy['peer_margin']:g} below their "
        f"{decision['baseline']:.2f}, and {policy['isolate_at']} isolate it"
    )


MEMORY = record(**WINDOW_FIELDS, mean=float, values=(float, MAX_WINDOW))
PEER = Detector(
    observe, probe, reset, explain, memory=MEMORY, reads=READS | {"peer_margin", "peer_min_scores"}
)
