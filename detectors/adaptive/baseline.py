"""What is normal for one agent on one signal: running means of a few features of its scores.

Scores are held apart while the agent is suspected, and count for less. They are accepted when the
suspicion passes, since learning only from calm stretches would flatter the baseline.
"""

import numpy as np

from ..compiler import kernel
from ..records import Group, Record

VALUE, SQUARE, BROKEN, LOW_IF_BROKEN, LOW, TILT, STEEP_TILT, LONE_TILT, AGREEMENT = range(9)
FEATURES = 9

CHANNEL_FIELDS = {
    "totals": (float, FEATURES),
    "counts": (float, FEATURES),
    "held_totals": (float, FEATURES),
    "held_counts": (float, FEATURES),
    "mean": float,
    "spread": float,
    "long_run": float,
    "borrowed_at": np.int64,
    "peers_low": float,
    "peers_low_weight": float,
    "peers_broken": float,
    "peers_broken_weight": float,
    "peers_low_if_broken": float,
}

WARM_UP = 5
# Learning stops, so that no decline is slow enough to become the new normal. Rates take longer.
MEAN_FROZEN_AT, FROZEN_AT = 1000, 10_000
HELD_DISCOUNT = 0.6
MIN_SPREAD = 0.05
FLOOR = 0.05

# Priors, each a rate and the number of scores that it is worth.
LOW_RATE, LOW_WEIGHT = 0.15, 1.2
BROKEN_RATE, BROKEN_WEIGHT = 0.02, 12.0
PEERS_FAILURES = 0.8


@kernel
def learn(own: Record, feature: int, amount: float) -> None:
    if own["counts"][feature] < FROZEN_AT:
        own["totals"][feature] += amount
        own["counts"][feature] += 1
        own["held_totals"][feature] += amount
        own["held_counts"][feature] += 1


@kernel
def expected(own: Record, feature: int, prior: float, weight: float) -> float:
    discount = HELD_DISCOUNT if own["counts"][VALUE] > 2 * WARM_UP else 0.0
    total = own["totals"][feature] - discount * own["held_totals"][feature]
    count = own["counts"][feature] - discount * own["held_counts"][feature]
    return (total + prior * weight) / (count + weight)


@kernel
def accepted(own: Record, feature: int, prior: float, weight: float) -> float:
    """Like `expected`, with nothing of the held scores."""
    total = own["totals"][feature] - own["held_totals"][feature]
    count = own["counts"][feature] - own["held_counts"][feature]
    return (total + prior * weight) / (count + weight)


@kernel
def accept_held(own: Record) -> None:
    for feature in range(FEATURES):
        own["held_totals"][feature] = own["held_counts"][feature] = 0


@kernel
def forget_held(own: Record) -> None:
    for feature in range(FEATURES):
        own["totals"][feature] -= own["held_totals"][feature]
        own["counts"][feature] -= own["held_counts"][feature]
    accept_held(own)
    _summarise(own)


@kernel
def learn_value(own: Record, value: float) -> None:
    own["long_run"] += (value - own["long_run"]) / min(own["counts"][VALUE] + 1, 200)
    if own["counts"][VALUE] >= 300 and own["long_run"] > own["mean"] + own["spread"] / 2:
        # The agent has clearly got better, so its old normal would hide a drop.
        for feature in range(FEATURES):
            own["totals"][feature] = own["counts"][feature] = 0
        accept_held(own)
    if own["counts"][VALUE] < MEAN_FROZEN_AT:
        learn(own, VALUE, value)
        learn(own, SQUARE, value * value)
        _summarise(own)


@kernel
def _summarise(own: Record) -> None:
    mean = expected(own, VALUE, 0.5, 1e-6)
    variance = max(expected(own, SQUARE, 0.25, 1e-6) - mean * mean, 0.0)
    scores = own["counts"][VALUE] + 1
    own["mean"] = mean
    own["spread"] = max(np.sqrt(variance + 0.1 / (scores * np.sqrt(scores))), MIN_SPREAD)


@kernel
def on_floor(score: Record, value: float) -> bool:
    return value <= FLOOR or (score["judge"] <= FLOOR and not np.isnan(value))


@kernel
def lowness(own: Record, score: Record, value: float) -> float:
    """1 for a score well below the agent's mean and 0 for one near it, with a ramp between."""
    if on_floor(score, value):
        return 1.0
    if np.isnan(value) or own["counts"][VALUE] < 3:
        return 0.0
    return min(max((own["mean"] - value - 0.13) * 10, 0.0), 1.0)


@kernel
def badness(own: Record, score: Record, value: float) -> float:
    return 1.0 if score["rules"] < 1 else lowness(own, score, value)


@kernel
def takeover_threshold(own: Record, score: Record) -> float:
    """Far out in the agent's own tail, but never so low that a judge's outright fail would pass."""
    bottom = 0.0 if np.isnan(score["rules"] + score["judge"]) else 0.5
    failing = bottom + max((own["mean"] - bottom) / 2, 0.15 * (1 - bottom))
    return max(own["mean"] - 2.5 * own["spread"], failing)


@kernel
def borrow(group: Group, channel: int) -> None:
    """Now and then, takes the peers' rates of lows and of broken rules as this agent's priors."""
    own = group.channel_memory[channel]
    own["borrowed_at"] -= 1
    if own["borrowed_at"] >= 0:
        return
    scores = max(own["counts"][VALUE], own["counts"][BROKEN])
    own["borrowed_at"] = int(scores) // 8
    lows = low_count = broken = broken_count = worst = worst_lows = worst_count = 0.0
    both = both_count = 0.0
    peers = 0
    for other in range(len(group.channels)):
        peer = group.channel_memory[other]
        if other == channel or group.channels[other]["signal"] != group.channels[channel]["signal"]:
            continue
        broken += peer["totals"][BROKEN] - peer["held_totals"][BROKEN]
        broken_count += peer["counts"][BROKEN] - peer["held_counts"][BROKEN]
        both += peer["totals"][LOW_IF_BROKEN]
        both_count += peer["counts"][LOW_IF_BROKEN]
        total = peer["totals"][LOW] - peer["held_totals"][LOW]
        count = peer["counts"][LOW] - peer["held_counts"][LOW]
        if count > 0:
            peers += 1
            lows, low_count = lows + total, low_count + count
            if total / count >= worst:
                worst, worst_lows, worst_count = total / count, total, count
    if peers >= 3:
        # One peer that the judge dislikes says little about the rest.
        lows, low_count = lows - worst_lows, low_count - worst_count
    rate = (lows + LOW_RATE * LOW_WEIGHT) / (low_count + LOW_WEIGHT)
    is_alike = accepted(own, LOW, LOW_RATE, LOW_WEIGHT) <= 3 * rate + 1 / (scores + 1)
    weight = _peers_weight(rate, low_count)
    if not (is_alike and scores >= 2 * WARM_UP and weight > LOW_WEIGHT):
        rate, weight = LOW_RATE, LOW_WEIGHT
    own["peers_low"], own["peers_low_weight"] = rate, weight
    # A broken rule and a low score often go together. Only a long clean record says otherwise.
    own["peers_low_if_broken"] = (both + max(1 / (2 + broken_count / 4), 0.02)) / (both_count + 1)
    rate = (broken + BROKEN_RATE * BROKEN_WEIGHT) / (broken_count + BROKEN_WEIGHT)
    own["peers_broken"] = rate
    own["peers_broken_weight"] = BROKEN_WEIGHT + _peers_weight(rate, broken_count)


@kernel
def _peers_weight(rate: float, scores: float) -> float:
    """Peers differ, so their record never outweighs one failure of the agent's own."""
    return min(PEERS_FAILURES / rate, scores * 0.75)
