"""When most of a group drops together, the fault is seldom in each of its agents.

Nobody is isolated, and standbys try the same inputs. If they do well, the primaries' shared model
or provider is at fault. If not, the judge or the input is.
"""

import numpy as np

from ..compiler import kernel
from ..machine import serving
from ..records import ISOLATED, JUDGE, SHARED_DROP, Group, Record
from . import baseline, bets, recovery

CHANNEL_FIELDS = {"seen_at": np.int64, "gap": float}
GROUP_FIELDS = {
    "clock": np.int64,  # scores so far
    "failed_judge": np.int64,  # its seat plus one
    "primaries": np.int64,
    "suspects": np.int64,  # primaries that are watched or isolated
    "troubled": bool,  # they are so many that standbys are compared with them
    "example": np.int64,  # the channel of a suspect, which standbys are measured against
    "shared": bool,
    "signal": np.int64,
    "by_rules": bool,
    "standby_scores": np.int64,
    "standby_odds": float,
}

QUORUM = 3
# Odds that a peer has dropped too: enough to wait for the next score, and enough for an alert.
SHAKEN, DROPPED = 5.0, 150.0
# A peer that has been silent for this many of the agent's own scores is not counted.
ABSENT_AFTER = 30
PROVIDER_ODDS, MAX_STANDBY_ODDS, MAX_TRIALS = 200.0, 20_000.0, 120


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
    if score["standby"]:
        if drop["troubled"]:
            _bet_on_standbys(group, score, value)
        return
    if own["watched"]:
        drop["example"] = score["channel"]
    if _is_in_drop(group, score) and _count(group, score, drop["by_rules"], SHAKEN)[0] < QUORUM:
        _end_shared_drop(group, drop)


@kernel
def count_suspects(group: Group) -> None:
    drop, suspects, primaries = group.group_memory[0], 0, 0
    for seat in range(len(group.agents)):
        agent, memory = group.agents[seat], group.memory[seat]
        if agent["scores"] > 0 and not (agent["standby"] or agent["is_judge"]):
            primaries += 1
            suspects += memory["watched_signals"] > 0 or memory["accuser"] > 0
            if memory["accuser"] > 0:
                drop["example"] = memory["accuser"] - 1
    drop["suspects"], drop["primaries"] = suspects, primaries
    drop["troubled"] = suspects >= 2 and 4 * suspects >= primaries
    if not drop["troubled"]:
        drop["standby_odds"] = 1.0


@kernel
def wants_full_review(group: Group) -> bool:
    """Peers whose outputs are only sampled would show too late that they have dropped as well."""
    drop = group.group_memory[0]
    return drop["troubled"] and drop["suspects"] >= QUORUM


@kernel
def has_company(group: Group, score: Record) -> bool:
    """For an agent at its limit: are enough of its peers failing in the same way?"""
    agent, own = group.agents[score["seat"]], group.channel_memory[score["channel"]]
    drop, by_rules = group.group_memory[0], own["lean_to_rules"] > 0
    if _is_in_drop(group, score) and drop["by_rules"] == by_rules:
        return True
    shaken, peers = _count(group, score, by_rules, SHAKEN)
    if score["standby"] or shaken < QUORUM or 3 * shaken <= peers:
        return False
    dropped, peers = _count(group, score, by_rules, DROPPED)
    if dropped >= QUORUM and 2 * dropped > peers and not drop["shared"]:
        drop["shared"], drop["by_rules"] = True, by_rules
        drop["signal"] = group.channels[score["channel"]]["signal"]
        drop["standby_scores"] = 0
        agent["cause"] = SHARED_DROP if by_rules else JUDGE
        agent["dropped"], agent["peers"], agent["news"] = dropped, peers, True
    return True


@kernel
def may_be_the_first(group: Group, score: Record, own: Record) -> bool:
    """One leap past the limit waits for one more score, since the peers' may be about to follow.

    A broken rule is seldom anyone else's fault, so it waits only if a peer has just broken one too.
    """
    by_rules = own["lean_to_rules"] > 0
    shaken, peers = _count(group, score, by_rules, SHAKEN)
    return not score["standby"] and peers >= QUORUM and (shaken > 1 or not by_rules)


@kernel
def provider_is_at_fault(group: Group, score: Record, own: Record, value: float) -> bool:
    """Once most primaries have dropped and standbys do well, one bad output is enough."""
    drop, agent = group.group_memory[0], group.agents[score["seat"]]
    if drop["standby_odds"] < PROVIDER_ODDS or score["standby"]:
        return False
    dropped = drop["suspects"] + (group.memory[score["seat"]]["watched_signals"] == 0)
    if dropped < QUORUM or 2 * dropped <= drop["primaries"]:
        return False
    if baseline.badness(own, score, value) < 1:
        return False
    agent["dropped"], agent["peers"] = dropped, drop["primaries"]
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
    drop["shared"] = False
    for channel in range(len(group.channels)):
        if group.channels[channel]["signal"] == drop["signal"]:
            bets.clear(group.channel_memory[channel])


@kernel
def _bet_on_standbys(group: Group, score: Record, value: float) -> None:
    """Reads a standby's score as if it were a suspect's probe: is it healthy, or just as bad?"""
    drop = group.group_memory[0]
    address, suspect = group.channels[drop["example"]], group.channel_memory[drop["example"]]
    if address["signal"] != group.channels[score["channel"]]["signal"]:
        return
    if np.isnan(value) and not score["rules"] < 1:
        return
    bad = baseline.badness(suspect, score, value)
    healthy, sick = recovery.bad_rates(suspect, group.memory[address["seat"]])
    odds = (healthy / sick) ** bad * ((1 - healthy) / (1 - sick)) ** (1 - bad)
    drop["standby_odds"] = min(max(drop["standby_odds"] * odds, 1.0), MAX_STANDBY_ODDS)
    drop["standby_scores"] += 1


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
            needed = odds * (1 + 15 * bets.correlation(peer))
            dropped += shaken >= needed and (peer["lean_to_rules"] > 0) == by_rules
    return dropped, peers
