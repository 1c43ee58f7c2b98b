"""A detector of your own: isolate an agent after a streak of low scores.

[detectors]
streak = "streak_detector.py"

[health]
detector = "streak"
options = { length = 3 }
"""

import numpy as np

from sickbay.detectors.compiler import kernel
from sickbay.detectors.machine import Detector, explain_passes
from sickbay.detectors.records import ISOLATED, NORMAL, PROBES, Group, Record, record
from sickbay.detectors.window import probe


@kernel
def observe(group: Group, score: Record) -> int:
    seat = score["seat"]
    agent, policy, memory = group.agents[seat], group.policies[seat], group.memory[seat]
    if not np.isnan(score["value"]):  # NaN where the judge abstained
        memory["streak"] = memory["streak"] + 1 if score["value"] < policy["threshold"] else 0
    agent["evidence"], agent["limit"] = memory["streak"], policy["options"][0]
    return ISOLATED if agent["evidence"] >= agent["limit"] else NORMAL


@kernel
def reset(group: Group, seat: int) -> None:
    group.memory[seat]["streak"] = 0


def explain(decision: Record, policy: Record) -> str:
    if decision["cause"] == PROBES:
        return explain_passes(decision)
    return f"{decision['evidence']:.0f} scores in a row are below {policy['threshold']:g}"


DETECTOR = Detector(
    observe, probe, reset, explain, memory=record(streak=np.int64), options={"length": 3}
)
