"""Score-settings a second in a sweep, beside a Python loop over river's PageHinkley.

    pip install -e '.[bench]' && python benchmarks/sweep_speed.py

The scores are simulated. A sweep's time covers everything from the table of scores to the graded
results and the recommendation.
"""

import argparse
import json
import time
from collections import defaultdict

import numpy as np
import pyarrow as pa
from river.drift import PageHinkley

from sickbay.replay import Fault, sweep
from sickbay.streams.settings import Settings

AGENTS = 12
CYCLE, DEGRADED = 10_000, 200
GRIDS = {
    "window": {
        "detector": ["window"],
        "window": [8, 10, 15, 20],
        "isolate_at": [2, 3, 4, 6],
        "threshold": [0.5, 0.7, 0.85, 0.95],
    },
    "adaptive": {"detector": ["adaptive"], "false_per_1000": [0.03, 0.1, 0.3, 1, 2, 3, 10]},
}


def simulate(count: int) -> tuple[pa.Table, list[Fault]]:
    """One group. Its first agent is degraded for the last tasks of each cycle."""
    rng = np.random.default_rng(1)
    task, seat = np.divmod(np.arange(count), AGENTS)
    degraded = (seat == 0) & (task % CYCLE >= CYCLE - DEGRADED)
    fails = rng.random(count) < np.where(degraded, 0.6, 0.03)
    score = np.where(fails, rng.choice([0.0, 0.4, 0.6], count), rng.choice([0.9, 1.0], count))
    agent = pa.array([f"A{n}" for n in range(AGENTS)]).take(seat)
    table = pa.table({"agent": agent, "task": pa.array(task).cast(pa.string()), "score": score})
    ends = range(CYCLE, int(task[-1]), CYCLE)
    return table, [Fault(end - DEGRADED, end - 1, agent="A0") for end in ends]


def sweep_speed(table: pa.Table, faults: list[Fault], grid: dict) -> float:
    """The history's own settings are tried too, in the time but not in the count."""
    own = Settings(health={"detector": grid["detector"][0]})
    sweep(table.slice(0, 50_000), grid, settings=own)
    started = time.perf_counter()
    tried = len(sweep(table, grid, incidents=faults, settings=own).trials) - 1
    return len(table) * tried / (time.perf_counter() - started)


def river_speed(table: pa.Table) -> float:
    agents, scores = table["agent"].to_pylist(), table["score"].to_pylist()
    detectors = defaultdict(lambda: PageHinkley(mode="down"))
    alarms = 0
    started = time.perf_counter()
    for agent, score in zip(agents, scores, strict=True):
        detector = detectors[agent]
        detector.update(score)
        alarms += detector.drift_detected
    return len(table) / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=int, default=10_000_000)
    table, faults = simulate(parser.parse_args().scores)
    speeds = {name: sweep_speed(table, faults, grid) for name, grid in GRIDS.items()}
    speeds["river"] = river_speed(table)
    for name, speed in speeds.items():
        print(f"{name:9}{speed / 1e6:8.1f} million a second{speed / speeds['river']:8.1f} x river")
    print(json.dumps({name: round(speed) for name, speed in speeds.items()}))
