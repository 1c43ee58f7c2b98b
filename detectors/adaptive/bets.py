"""The evidence of a drop: the wealth of a few gamblers, each betting on one way of getting worse.

Every score hands each gambler one more unit, and multiplies their wealth by a feature of the score
over that feature's healthy mean. While the agent is healthy such a bet is fair, so wealth grows by
only one a score on average, and reaching N takes about N scores. After a drop it grows
exponentially. Only means are learned, so no shape of distribution is assumed.
"""

import numpy as np

from ..compiler import kernel
from ..records import Group, Record
from . import baseline, tasks
from .baseline import (
    AGREEMENT,
    BROKEN,
    LONE_TILT,
    LOW,
    LOW_IF_BROKEN,
    STEEP_TILT,
    TILT,
    VALUE,
    expected,
    learn,
)

(
    SOME_BAD,  # one output in twelve is now bad
    MANY_BAD,  # nearly half are
    RULES,  # nearly all break a rule
    STUCK,  # nearly all score nothing, which is not normal even for a new agent
    ALONE,  # all scores have slid
    SLID,  # they have slid, given how the peers did on the same tasks
    SLID_FAR,  # likewise, and further
) = range(7)
STAKES = (0.21, 0.11, 0.03, 0.15, 0.15, 0.38, 0.29)

CHANNEL_FIELDS = {
    "wealth": (float, len(STAKES)),
    "evidence": float,
    # Two short memories that take no notice of peers, by which a shared drop is told.
    "shaken_by_lows": float,
    "shaken_by_slide": float,
    "recent": float,
    "episode_scores": float,  # since the agent was last above suspicion
    "episode_bad": float,
    "episode_broken": np.int64,
    "lean_to_rules": float,  # above zero where its latest bad outputs mostly broke a rule
    # The latest score is bet on again at the next, when more peers have scored on its task.
    "open": bool,
    "open_task": np.int64,
    "open_z": float,
    "open_slid": float,
    "open_slid_far": float,
}

SLOPE, LONE_SLOPE = 0.65, 0.95
# One wild score must not decide.
MAX_Z = 3.0
MAX_SHAKEN = 3000.0
TILT_WEIGHT = 22.0
# A little over the means for a normal distribution, exp(slope ** 2 / 2).
TILT_PRIOR, STEEP_PRIOR, LONE_PRIOR = 1.35, 3.1, 1.7


@kernel
def place(group: Group, score: Record, own: Record, value: float) -> None:
    broke = score["rules"] < 1
    low = baseline.lowness(own, score, value)
    if own["open"]:
        _settle(group, own)
    _bet_on_bad_outputs(own, score, value, low)
    if not np.isnan(value):
        if group.channels[score["channel"]]["is_review"]:
            _stake(own, STUCK, 1.1 if baseline.on_floor(score, value) else 0.1)
        own["recent"] += (value - own["recent"]) / min(own["counts"][VALUE] + 1, 5)
        # The judge sees every broken output but only samples the rest, so those stay apart.
        if not broke:
            if own["counts"][VALUE] >= baseline.WARM_UP:
                _bet_on_a_slide(group, score, own, value)
            baseline.learn_value(own, value)

    bad = 1.0 if broke else low
    if broke or not np.isnan(value):
        own["episode_scores"] += 1
        own["episode_bad"] += bad
        own["episode_broken"] += broke
    own["lean_to_rules"] = 0.9 * own["lean_to_rules"] + (bad if broke else -bad)
    _total(own)


@kernel
def _bet_on_bad_outputs(own: Record, score: Record, value: float, low: float) -> None:
    broke = score["rules"] < 1
    low_rate = expected(own, LOW, own["peers_low"], own["peers_low_weight"])
    odds = 1.0
    if not (broke or np.isnan(value)):
        if own["counts"][VALUE] >= baseline.WARM_UP:
            odds = low / _with_margin(low_rate, own["margin"])
        if own["counts"][VALUE] >= 3:
            learn(own, LOW, low)
    if not np.isnan(score["rules"]):
        rate = expected(own, BROKEN, own["peers_broken"], own["peers_broken_weight"])
        rate = _with_margin(rate, own["margin"])
        odds *= 0.8
        if broke:
            # A broken rule alone costs a little score, so it takes more here to count as low.
            far = 1.0 if own["mean"] - value > 0.26 else 0.0
            prior = max(low_rate, own["peers_low_if_broken"])
            odds += (0.05 + 0.15 * far / expected(own, LOW_IF_BROKEN, prior, 1.0)) / rate
            learn(own, LOW_IF_BROKEN, far)
        _stake(own, RULES, 0.8 / rate if broke else 0.2 / (1 - rate))
        learn(own, BROKEN, 1.0 if broke else 0.0)
    _stake(own, SOME_BAD, 0.92 + 0.08 * odds)
    _stake(own, MANY_BAD, 0.55 + 0.45 * odds)
    own["shaken_by_lows"] = _shaken(own["shaken_by_lows"], 0.75 + 0.25 * odds)


@kernel
def _bet_on_a_slide(group: Group, score: Record, own: Record, value: float) -> None:
    z = (value - own["mean"]) / own["spread"]
    tilt = np.exp(-LONE_SLOPE * _clip(z))
    odds = tilt / _fair_tilt(own, LONE_TILT, LONE_PRIOR)
    _stake(own, ALONE, odds)
    own["shaken_by_slide"] = _shaken(own["shaken_by_slide"], odds)
    learn(own, LONE_TILT, tilt)

    task = tasks.key(score, group.channels[score["channel"]])
    own["open"], own["open_task"], own["open_z"] = True, task, z
    own["open_slid"], own["open_slid_far"] = own["wealth"][SLID], own["wealth"][SLID_FAR]
    total, peers = tasks.scores_on(group.group_memory[0], task)
    _bet_given_peers(own, total, peers)
    tasks.add(group.group_memory[0], task, _clip(z))


@kernel
def _settle(group: Group, own: Record) -> None:
    z = _clip(own["open_z"])
    total, scores = tasks.scores_on(group.group_memory[0], own["open_task"])
    total, peers = (total - z, scores - 1) if scores > 1 else (0.0, 0)
    tilt = _bet_given_peers(own, total, peers)
    learn(own, TILT, tilt)
    learn(own, STEEP_TILT, tilt * tilt)
    if peers:
        learn(own, AGREEMENT, z * total / peers)
    own["open"] = False


@kernel
def _bet_given_peers(own: Record, total: float, peers: int) -> float:
    """Bets on the open score, given the sum of the peers' standard scores on its task."""
    tilt = np.exp(-SLOPE * surprise(own, own["open_z"], total, peers))
    wealth = own["wealth"]
    wealth[SLID] = (own["open_slid"] + 1) * tilt / _fair_tilt(own, TILT, TILT_PRIOR)
    steep = tilt * tilt / _fair_tilt(own, STEEP_TILT, STEEP_PRIOR)
    wealth[SLID_FAR] = (own["open_slid_far"] + 1) * steep
    return tilt


@kernel
def surprise(own: Record, z: float, total: float, peers: int) -> float:
    """A standard score, standardised again by what the peers' on the same task led to expect."""
    if peers:
        # The best linear guess, where any two agents have the usual correlation.
        usual = correlation(own)
        pull = usual / (1 + (peers - 1) * usual)
        guess = pull * total
        # Scores scatter more in the middle of their scale than near its ends.
        scatter = _scatter(own["mean"] + guess * own["spread"]) / _scatter(own["mean"])
        z = (z - guess) / (np.sqrt(1 - peers * usual * pull) * min(max(scatter, 0.5), 2.0))
        # On a scale of pass and fail, one miss at an easy task is less of a surprise than it looks.
        bound = MAX_Z - min(own["spread"] * own["spread"] / _scatter(own["mean"]), 1.0) ** 2
        return min(max(z, -bound), bound)
    return _clip(z)


@kernel
def correlation(own: Record) -> float:
    """Between the agent's score and a peer's on the same task."""
    return min(max(expected(own, AGREEMENT, 0.0, 15.0), 0.0), 0.8)


@kernel
def _stake(own: Record, gambler: int, odds: float) -> None:
    own["wealth"][gambler] = (own["wealth"][gambler] + 1) * odds


@kernel
def _shaken(before: float, odds: float) -> float:
    return min(max(before, 1.0) * odds, MAX_SHAKEN)


@kernel
def _total(own: Record) -> None:
    evidence = 0.0
    for gambler in range(len(STAKES)):
        evidence += STAKES[gambler] * own["wealth"][gambler]
    own["evidence"] = evidence


@kernel
def cap(own: Record) -> None:
    """Holds the evidence at the limit, so that it fades soon after its cause does."""
    shrink = own["limit"] / own["evidence"]
    for gambler in range(len(STAKES)):
        own["wealth"][gambler] *= shrink
    own["open_slid"] *= shrink
    own["open_slid_far"] *= shrink
    _total(own)


@kernel
def end_episode(own: Record) -> None:
    own["episode_scores"] = own["episode_bad"] = own["episode_broken"] = 0


@kernel
def clear(own: Record) -> None:
    for gambler in range(len(STAKES)):
        own["wealth"][gambler] = 0
    own["open"] = False
    own["shaken_by_lows"] = own["shaken_by_slide"] = own["lean_to_rules"] = 0
    own["recent"] = own["mean"]
    end_episode(own)
    _total(own)


@kernel
def _fair_tilt(own: Record, feature: int, prior: float) -> float:
    return expected(own, feature, prior, TILT_WEIGHT) * (1 + own["margin"] / 4)


@kernel
def _with_margin(rate: float, margin: float) -> float:
    return rate * (1 + margin) / (1 + margin * rate)


@kernel
def _scatter(mean: float) -> float:
    mean = min(max(mean, 0.02), 0.98)
    return mean * (1 - mean)


@kernel
def _clip(z: float) -> float:
    return min(max(z, -MAX_Z), MAX_Z)
