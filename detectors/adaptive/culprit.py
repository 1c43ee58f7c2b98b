"""When most of a group drops together, the fault is seldom in each of its agents.

Nobody is isolated, and standbys try the same inputs. If they do well, the primaries' shared model
or provider is at fault. If not, the judge or the input is.
"""

import numpy as np

from ..compiler import kernel
from ..machine import serving
from ..records import ISOLATED, JUDGE, SHARED_DROP, Group, Record
from . import bets

CHANNEL_FIELDS = {"seen_at": np.int64, "gap": float}
GROUP_FIELDS = {
    "clock": np.int64,  # scores so far
    "failed_judge": np.int64,  # its seat plus one
    "shared": bool,
    "provider": bool,
    "signal": np.int64,
    "by_rules": bool,
    "primaries_now": float,
    "primaries_before": float,
    "standby_scores": np.int64,
    "standby_odds": float,
}

QUORUM = 3
# Odds that a peer has dropped too: enough to wait for the next score, and enough for an alert.
SHAKEN, DROPPED = 4.5, 150.0
# A peer that has been silent for this many of the agent's own scores is not counted.
ABSENT_AFTER = 30
PROVIDER_ODDS, MAX_TRIALS = 50.0, 120


@kernel
def note_judge(group: Group, score: Record, state: int) -> int:
    if state == ISOLATED:
        group.group_memory[0]["failed_judge"] = score["seat"] + 1
    return state


@kernel
def trusted_value(group: Group, score: Record) -> float:
    """While a judge is failing its known answers, it is taken to have abstained."""
    seat = group.group_memory[0]["failed_judge"] - 1
    if seat >= 0 and not serving(group.agents[seat]) and not np.isnan(score["judge"]):
        return np.nan
    return score["value"]


@kernel
def attend(group: Group, score: Record, own: Record, value: float) -> None:
    """Notes that the agent is at work and, in a shared drop, how it compares."""
    drop = group.group_memory[0]
    drop["clock"] += 1
    gap = drop["clock"] - own["seen_at"]
    own["gap"] = own["gap"] + (gap - own["gap"]) / 4 if own["seen_at"] else 1.0
    own["seen_at"] = drop["clock"]
    if not _is_in_drop(group, score):
        return
    quality = 0.0 if score["rules"] < 1 else value
    if score["standby"]:
        _bet_on_standbys(drop, quality)
    elif _count(group, score, drop["by_rules"], SHAKEN)[0] < QUORUM:
        _end_shared_drop(group, drop)
    elif own["watched"] and not np.isnan(quality):
        drop["primaries_now"] += (quality - drop["primaries_now"]) / 12
        drop["primaries_before"] += (own["mean"] - drop["primaries_before"]) / 12


@kernel
def has_company(group: Group, score: Record) -> bool:
    """For an agent at its limit: are enough of its peers failing in the same way?"""
    agent, own = group.agents[score["seat"]], group.channel_memory[score["channel"]]
    drop, by_rules = group.group_memory[0], own["lean_to_rules"] > 0
    if _is_in_drop(group, score) and drop["by_rules"] == by_rules:
        return not drop["provider"]
    shaken, peers = _count(group, score, by_rules, SHAKEN)
    if score["standby"] or shaken < QUORUM or 3 * shaken <= peers:
        return False
    dropped, peers = _count(group, score, by_rules, DROPPED)
    if dropped >= QUORUM and 2 * dropped > peers and not drop["shared"]:
        drop["shared"], drop["by_rules"] = True, by_rules
        drop["signal"] = group.channels[score["channel"]]["signal"]
        drop["primaries_now"] = drop["primaries_before"] = own["mean"]
        drop["standby_scores"], drop["standby_odds"] = 0, 1.0
        agent["cause"] = SHARED_DROP if by_rules else JUDGE
        agent["dropped"], agent["peers"], agent["news"] = dropped, peers, True
    return True


@kernel
def provider_is_at_fault(group: Group, score: Record) -> bool:
    drop, agent = group.group_memory[0], group.agents[score["seat"]]
    if not drop["provider"] or score["standby"]:
        return False
    agent["dropped"], agent["peers"] = _count(group, score, drop["by_rules"], SHAKEN)
    return True


@kernel
def wants_trials(group: Group, score: Record) -> bool:
    drop = group.group_memory[0]
    return drop["shared"] and not score["standby"] and drop["standby_scores"] < MAX_TRIALS


@kernel
def _is_in_drop(group: Group, score: Record) -> bool:
    drop = group.group_memory[0]
    return drop["shared"] and group.channels[score["channel"]]["signal"] == drop["signal"]


@kernel
def _end_shared_drop(group: Group, drop: Record) -> None:
    drop["shared"] = drop["provider"] = False
    for channel in range(len(group.channels)):
        if group.channels[channel]["signal"] == drop["signal"]:
            bets.clear(group.channel_memory[channel])


@kernel
def _bet_on_standbys(drop: Record, quality: float) -> None:
    """Bets that standbys score nearer to where the primaries were than to where they are now."""
    if np.isnan(quality) or drop["primaries_before"] - drop["primaries_now"] < 0.05:
        return
    midpoint = (drop["primaries_before"] + drop["primaries_now"]) / 2
    drop["standby_scores"] += 1
    drop["standby_odds"] = max(drop["standby_odds"] * (0.1 + 0.9 * quality / midpoint), 1.0)
    if drop["standby_odds"] >= PROVIDER_ODDS:
        drop["provider"] = True


@kernel
def _count(group: Group, score: Record, by_rules: bool, odds: float) -> tuple[int, int]:
    """Of the primaries at work on this signal, those shaken by these odds, and all of them."""
    own, signal = group.channel_memory[score["channel"]], group.channels[score["channel"]]["signal"]
    since = max(group.group_memory[0]["clock"] - ABSENT_AFTER * own["gap"], 0.0)
    dropped = peers = 0
    for channel in range(len(group.channels)):
        peer, address = group.channel_memory[channel], group.channels[channel]
        if address["signal"] != signal or peer["seen_at"] <= since:
            continue
        if not group.agents[address["seat"]]["standby"]:
            peers += 1
            shaken = max(peer["shaken_by_lows"], peer["shaken_by_slide"])
            # Agents whose scores usually move together are often shaken together by chance.
            needed = odds * (1 + 10 * bets.correlation(peer))
            dropped += shaken >= needed and (peer["lean_to_rules"] > 0) == by_rules
    return dropped, peers
