"""`adaptive` beside B2, B3 and river's PageHinkley and ADWIN, on scores whose faults are known.

    python benchmarks/detection.py [FOLDER]... [--seed N]

A folder holds `scores.csv`, with a group for each run, and `truth.csv`, with the column `group`
and the degraded `agent` with its `first` and `last` task. With no
folder, simulated scores of several shapes are used. Needs the `bench` extra.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

from detection_rivals import RIVALS, Run, Spell, spells_of

OURS = {
    "adaptive": ["--detector", "adaptive"],
    "B2": ["--detector", "window", "--set", "window=1", "--set", "isolate_at=1"],
    "B3": ["--detector", "window"],
}
FALSE_PER_1000 = 1.2
TUNING_SCORES = 120_000

Draw = Callable[[random.Random], float]
SHAPES: dict[str, tuple[int, Draw, Draw]] = {
    "pass/fail, 50% to 20%": (4, lambda r: r.random() < 0.5, lambda r: r.random() < 0.2),
    "pass/fail, alone": (1, lambda r: r.random() < 0.55, lambda r: r.random() < 0.2),
    "piled at both ends": (
        4,
        lambda r: r.betavariate(0.25, 0.15),
        lambda r: r.betavariate(0.15, 0.4),
    ),
    "graded 1 to 5, a pair": (2, lambda r: _grade(r, 0.75), lambda r: _grade(r, 0.5)),
    "narrow, 0.92 to 0.82": (3, lambda r: r.betavariate(46, 4), lambda r: r.betavariate(41, 9)),
}


def _grade(rng: random.Random, mean: float) -> float:
    return sum(rng.random() < mean for _ in range(4)) / 4


def simulate(folder: Path, shape: str, seed: int) -> None:
    """200 runs of 400 tasks, in which the first agent is degraded for 100."""
    agents, healthy, degraded = SHAPES[shape]
    rng = random.Random(f"{seed} {shape}")
    scores, truth = ["group,agent,task,score"], ["group,agent,first,last"]
    for run in range(200):
        first = rng.randint(100, 250)
        truth.append(f"r{run},a0,{first},{first + 99}")
        for task in range(1, 401):
            for agent in range(agents):
                draw = degraded if agent == 0 and first <= task < first + 100 else healthy
                scores.append(f"r{run},a{agent},{task},{draw(rng):.4f}")
    (folder / "scores.csv").write_text("\n".join(scores))
    (folder / "truth.csv").write_text("\n".join(truth))


def rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(newline="") as file:
        yield from csv.DictReader(file)


def read_runs(folder: Path) -> dict[str, Run]:
    runs = {
        row["group"]: Run(row["agent"], int(row["first"]), int(row["last"]), defaultdict(list))
        for row in rows(folder / "truth.csv")
    }
    for row in rows(folder / "scores.csv"):
        runs[row["group"]].scores[row["agent"]].append((int(row["task"]), float(row["score"])))
    return runs


def replayed(folder: Path, options: list[str]) -> dict[str, list[Spell]]:
    spells: dict[str, list[Spell]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        command = [Path(sys.executable).with_name("sickbay"), "replay", folder / "scores.csv"]
        command += [*options, "--decisions", "out.csv"]
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        out: dict[tuple[str, str], Spell] = {}
        for row in sorted(rows(Path(scratch, "out.csv")), key=lambda row: int(row["task"])):
            key, serving = (row["group"], row["agent"]), row["state"] in ("NORMAL", "WATCH")
            if serving and key in out:
                out.pop(key).end = int(row["task"])
            elif not serving and key not in out:
                out[key] = Spell(row["agent"], int(row["task"]))
                spells[row["group"]].append(out[key])
    return spells


def grade(runs: dict[str, Run], spells: dict[str, list[Spell]]) -> tuple[float, float, float]:
    """Mean tasks to isolation, a miss counting as the whole fault; false per 1,000; misses."""
    delays, misses, false, healthy = [], [], 0, 0
    for name, run in runs.items():
        length = run.last - run.first + 1 if run.degraded else 0
        own = spells.get(name, [])
        hits = [
            s.start for s in own if s.agent == run.degraded and run.first <= s.start <= run.last
        ]
        false += len(own) - len(hits)
        healthy += run.size - length
        delays.append(min(hits) - run.first if hits else length)
        misses.append(bool(length) and not hits)
    return fmean(delays), 1000 * false / healthy, fmean(misses)


def tuned(rival: str, runs: dict[str, Run], budget: float) -> dict[str, float]:
    """With hindsight: the fastest setting within the budget, on these very runs."""
    size = next(iter(runs.values())).size
    sample = dict(list(runs.items())[: max(1, TUNING_SCORES // size)])

    def cost(setting: dict[str, float]) -> tuple[float, float]:
        delay, false, _ = grade(sample, spells_of(rival, setting, sample))
        return max(false - budget, 0), delay

    return min(RIVALS[rival].grid, key=cost)


def compare(name: str, folder: Path, budget: float) -> None:
    runs = read_runs(folder)
    results = {who: grade(runs, replayed(folder, options)) for who, options in OURS.items()}
    for rival in RIVALS:
        results[rival] = grade(runs, spells_of(rival, tuned(rival, runs, budget), runs))
    cells = (f"{delay:.1f}, {false:.2g}, {missed:.0%}" for delay, false, missed in results.values())
    print("", name, *cells, "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--budget", type=float, default=FALSE_PER_1000, help="for tuning rivals")
    arguments = parser.parse_args()
    print("Each cell: tasks to isolation, false isolations per 1,000 scores, faults missed")
    print("", "Scores", *OURS, *RIVALS, "", sep=" | ")
    for folder in arguments.folders:
        compare(folder.name, folder.resolve(), arguments.budget)
    for shape in () if arguments.folders else SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            simulate(Path(scratch), shape, arguments.seed)
            compare(f"{shape} (simulated)", Path(scratch), arguments.budget)


if __name__ == "__main__":
    main()
