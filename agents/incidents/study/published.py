"""The figures of a 2026 study that ran this workload on Ollama, after MeshHeal (arXiv 2609.29015).

Its agents were nemotron-3-nano:4b and its judge qwen3:14b. D1 had 10 seeds, and D2 had 5.
"""

from collections.abc import Mapping
from typing import NamedTuple

from .statistics import Estimate

CALLS_TOLERANCE = 0.03
"""The study gives no interval for its calls, so within this share of them counts as agreeing."""


def _row(calls: float, tokens: float, *figures: tuple[float, float] | None) -> dict[str, Estimate]:
    names = ("success", "takeovers", "delay", "false_isolations", "early_restores")
    row = {name: Estimate(*each) for name, each in zip(names, figures, strict=False) if each}
    return row | {"calls": Estimate(calls), "tokens": Estimate(tokens)}


RESULTS: Mapping[tuple[str, str], Mapping[str, Estimate]] = {
    ("D1", "B0"): _row(1, 1, (0.64, 0.04), (0, 0)),
    ("D1", "B1"): _row(2.15, 2.61, (0.95, 0.01), (45.6, 2.7)),
    ("D1", "B2"): _row(2.22, 2.67, (0.95, 0.01), (11.4, 1.4), (9.4, 3.9), (8.6, 1.1), (1.4, 0.6)),
    ("D1", "B3"): _row(2.14, 2.59, (0.95, 0.01), (26.0, 3.3), (24.3, 5.1), (1.2, 0.9), (0.3, 0.3)),
    ("D2", "B0"): _row(1, 1, (0.62, 0.10), (0, 0)),
    ("D2", "B1"): _row(2.11, 2.51, (0.81, 0.07), (33.0, 3.3)),
    ("D2", "B2"): _row(2.22, 2.61, (0.94, 0.02), (11.2, 1.6), (8.2, 6.7), (8.4, 1.1), (2.0, 0.9)),
    ("D2", "B3"): _row(2.14, 2.53, (0.88, 0.05), (24.8, 3.8), (35.0, 6.9), (1.6, 0.7), (0.2, 0.6)),
}

AUROC: Mapping[tuple[str, bool], tuple[float, float, float]] = {
    ("D1", False): (1.000, 0.818, 0.989),
    ("D2", False): (0.614, 0.769, 0.769),
    ("D2", True): (1.000, 0.769, 0.993),
}
"""Of the rules, the judge and both, by scenario and by whether rules recompute the answer."""


class Variant(NamedTuple):
    """One recorded D1 run, replayed with some of B3's settings changed."""

    label: str
    changes: Mapping[str, object]
    figures: tuple[float, float, float, float, float]
    """Tasks to isolation, share then isolated, early restores, restore delay, false isolations."""


_ONE_SCORE = {"window": 1, "isolate_at": 1}

VARIANTS = (
    Variant("B2: one score below 0.85", _ONE_SCORE, (6, 0.95, 1, 2, 10)),
    Variant("B2: one score below 0.5", _ONE_SCORE | {"threshold": 0.5}, (6, 0.68, 3, 0, 1)),
    Variant("B3", {}, (18, 1, 0, 2, 1)),
    Variant("No WATCH: 2 of 10", {"isolate_at": 2}, (11, 1, 0, 4, 7)),
    Variant("2 of 5", {"isolate_at": 2, "window": 5}, (15, 1, 0, 2, 6)),
    Variant("3 of 10", {"isolate_at": 3}, (15, 1, 0, 2, 4)),
    Variant("6 of 10", {"isolate_at": 6}, (20, 1, 0, 4, 0)),
    Variant("6 of 20", {"isolate_at": 6, "window": 20}, (19, 1, 0, 0, 1)),
    Variant("Low is below 0.7", {"threshold": 0.7}, (20, 0.83, 1, 0, 0)),
    Variant("Low is below 0.95", {"threshold": 0.95}, (18, 1, 0, 8, 8)),
    Variant("Probe every task", {"probe_every": 1}, (18, 0.72, 2, 0, 1)),
    Variant("Probe every 6th", {"probe_every": 6}, (18, 1, 0, 11, 1)),
    Variant("Restore after 1 pass", {"restore_after": 1}, (18, 0.28, 3, 0, 1)),
    Variant("Restore after 5", {"restore_after": 5}, (18, 1, 0, 8, 1)),
    Variant("Peer-relative", {"detector": "peer"}, (18, 1, 0, 8, 0)),
)
