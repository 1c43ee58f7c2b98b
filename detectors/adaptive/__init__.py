"""`adaptive`: learns what is normal for each agent, and is set by a budget of false isolations.

A Shiryaev-Roberts e-detector (Shin, Ramdas and Rinaldo, "E-detectors", 2022) over a few
bets on how an agent might get worse. docs/detection.md has the method and its assumptions.
"""

import numpy as np

from .. import window
from ..compiler import kernel
from ..machine import Detector
from ..records import (
    ISOLATED,
    JUDGE,
    NORMAL,
    PROBES,
    PROVIDER,
    SHARED_DROP,
    WATCH,
    Group,
    Record,
    record,
)
from . import baseline, bets, budget, culprit, recovery, repeats, tasks

SETTLES_AFTER = 12
"""Judged scores of a new agent, a new version or a restored one, before the judge may sample."""


@kernel
def observe(group: Group, score: Record) -> int:
    agent = group.agents[score["seat"]]
    if agent["is_judge"]:
        return culprit.note_judge(group, score, window.observe(group, score))
    own = group.channel_memory[score["channel"]]
    value = culprit.trusted_value(group, score)
    if not _is_evidence(group, score, own, value):
        return agent["state"]

    baseline.borrow(group, score["channel"])
    budget.keep_pace(own, group.policies[score["seat"]], score["time"], _signals(group, score))
    bets.place(group, score, own, value)
    culprit.attend(group, score, own, value)
    state = _verdict(group, score, agent, own, value)
    if state != ISOLATED:
        _learn_or_hold(group, own)
        _advise(group, score, agent, own, value)
    else:
        recovery.begin(group.memory[score["seat"]], score["channel"], own)
    if state != agent["state"]:
        culprit.count_suspects(group)
    if state != agent["state"] or agent["news"]:
        _show(agent, own)
    return state


@kernel
def probe(group: Group, score: Record) -> int:
    agent = group.agents[score["seat"]]
    if agent["is_judge"]:
        return window.probe(group, score)
    own = group.channel_memory[score["channel"]]
    if score["bad_input"] or repeats.is_repeat(own, score, True):
        return agent["state"]
    return recovery.test(group, score, culprit.trusted_value(group, score))


@kernel
def reset(group: Group, seat: int) -> None:
    window.reset(group, seat)
    memory = group.memory[seat]
    for channel in range(len(group.channels)):
        if group.channels[channel]["seat"] == seat:
            own = group.channel_memory[channel]
            # Probes that all went well suggest that the scores behind the isolation were bad luck.
            if not recovery.vindicated(memory):
                baseline.forget_held(own)
            baseline.accept_held(own)
            bets.clear(own)
            own["watched"] = False
    recovery.end(memory)
    culprit.count_suspects(group)
    memory["judged"] = 0
    group.agents[seat]["settled"] = False


@kernel
def _is_evidence(group: Group, score: Record, own: Record, value: float) -> bool:
    if score["bad_input"] or (np.isnan(value) and np.isnan(score["rules"])):
        return False
    memory = group.memory[score["seat"]]
    if group.channels[score["channel"]]["is_review"]:
        if score["version"] != memory["version"]:
            # The baseline stays, so a new version is measured against the old one.
            memory["version"], memory["judged"] = score["version"], 0
    elif min(score["version"], memory["version"]) > 0 and score["version"] != memory["version"]:
        return False
    return not repeats.is_repeat(own, score, baseline.badness(own, score, value) == 0)


@kernel
def _signals(group: Group, score: Record) -> int:
    """How many signals share the agent's budget."""
    memory, own = group.memory[score["seat"]], group.channel_memory[score["channel"]]
    if not own["counted"]:
        own["counted"] = True
        memory["signals"] += 1
    return memory["signals"]


@kernel
def _verdict(group: Group, score: Record, agent: Record, own: Record, value: float) -> int:
    suspected = own["evidence"] >= own["watch"]
    if culprit.provider_is_at_fault(group, score, own, value):
        agent["cause"] = PROVIDER
        return ISOLATED
    if own["evidence"] >= own["limit"]:
        if culprit.has_company(group, score):
            bets.cap(own)
        elif own["watched"] or not culprit.may_be_the_first(group, score, own):
            return ISOLATED
    # Leaving WATCH takes less evidence than entering it, so that the state does not flicker.
    watched = suspected or (own["watched"] and own["evidence"] >= own["watch"] / 3)
    memory = group.memory[score["seat"]]
    memory["watched_signals"] += int(watched) - int(own["watched"])
    own["watched"] = watched
    return WATCH if memory["watched_signals"] > 0 else NORMAL


@kernel
def _learn_or_hold(group: Group, own: Record) -> None:
    if group.group_memory[0]["shared"]:
        baseline.forget_held(own)
    elif own["evidence"] < own["watch"]:
        baseline.accept_held(own)
        bets.end_episode(own)


@kernel
def _advise(group: Group, score: Record, agent: Record, own: Record, value: float) -> None:
    memory = group.memory[score["seat"]]
    recovery.serve(memory)
    if not group.channels[score["channel"]]["is_review"]:
        return
    memory["judged"] += not np.isnan(value)
    settled = memory["judged"] >= SETTLES_AFTER and not culprit.wants_full_review(group)
    trial = own["watched"] and culprit.wants_trials(group, score)
    threshold = agent["threshold"]
    if not np.isnan(value):
        threshold = baseline.takeover_threshold(own, score)
    moved = abs(threshold - agent["threshold"]) >= 0.05
    if moved or settled != agent["settled"] or trial != agent["trial"]:
        agent["settled"], agent["trial"], agent["threshold"] = settled, trial, threshold
        agent["news"] = True


@kernel
def _show(agent: Record, own: Record) -> None:
    agent["evidence"], agent["limit"] = own["evidence"], own["limit"]
    agent["baseline"], agent["recent"] = own["mean"], own["recent"]
    agent["broken"] = own["episode_broken"]


def explain(decision: Record, policy: Record) -> str:
    if decision["is_judge"]:
        return f"on known answers, {window.explain(decision, policy)}"
    if decision["cause"] == PROBES:
        return recovery.explain(decision)
    together = f"{decision['dropped']} of {decision['peers']} agents dropped together"
    if decision["cause"] == PROVIDER:
        return f"{together} while standbys do well, so their shared model or provider is at fault"
    if decision["cause"] in (JUDGE, SHARED_DROP):
        suspect = "the judge" if decision["cause"] == JUDGE else "something that they share"
        return (
            f"{together}, so {suspect} or the input is suspected and nobody is isolated; "
            "if the new level is to stay, rebaseline them"
        )
    facts = f"its recent scores average {decision['recent']:.2f}"
    facts += f" against a baseline of {decision['baseline']:.2f}"
    if decision["broken"]:
        facts += f" and {decision['broken']} of its latest outputs broke a rule or crashed"
    return (
        f"{facts}, which puts the evidence of a drop at {decision['evidence']:,.0f}, "
        f"and {decision['limit']:,.0f} isolates it"
    )


ADAPTIVE = Detector(
    observe,
    probe,
    reset,
    explain,
    memory=record(
        **window.WINDOW_FIELDS,
        **recovery.AGENT_FIELDS,
        version=np.int64,
        judged=np.int64,
        signals=np.int64,
        watched_signals=np.int64,
    ),
    channel_memory=record(
        **baseline.CHANNEL_FIELDS,
        **bets.CHANNEL_FIELDS,
        **budget.CHANNEL_FIELDS,
        **culprit.CHANNEL_FIELDS,
        **repeats.CHANNEL_FIELDS,
        counted=bool,
        watched=bool,
    ),
    group_memory=record(**tasks.GROUP_FIELDS, **culprit.GROUP_FIELDS),
    reads=frozenset({"false_per_1000", "false_per_month", "probe_every", "restore_after"}),
    allocates=False,
)
