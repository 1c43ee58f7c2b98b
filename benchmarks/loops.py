"""How many recorded runs the guards would have stopped: `python benchmarks/loops.py FOLDER`.

Each line of the folder's .jsonl files is a run: {"success": bool, "calls": [{tool, args, result}]}.
"""

import json
import sys
from pathlib import Path
from typing import Any

from sickbay.detectors.guards import over_steps
from sickbay.detectors.loops import Call, Kind, LoopWatch
from sickbay.streams.settings.brakes import GuardSettings


def is_stopped(run: dict[str, Any], guards: GuardSettings, kind: Kind) -> bool:
    watch = LoopWatch(
        guards.repeats, guards.longest_cycle, guards.resource_repeats, guards.steps_without_progress
    )
    return any(
        over_steps(step, guards.max_steps)
        or watch.see(Call(call["tool"], call["args"], kind, call["result"]))
        for step, call in enumerate(run["calls"], start=1)
    )


def main(folder: Path) -> None:
    files = sorted(folder.glob("*.jsonl"))
    runs = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    failed = [run for run in runs if run["success"] is False]
    successful = [run for run in runs if run["success"]]
    # The traces give no impact, and an undeclared tool counts as a write.
    trials: dict[str, tuple[GuardSettings, Kind]] = {
        "default, tools undeclared": (GuardSettings(), "write"),
        "default, every tool declared low": (GuardSettings(), "read"),
        "strict, tools undeclared": (GuardSettings(preset="strict"), "write"),
    }
    for name, trial in trials.items():
        caught = sum(is_stopped(run, *trial) for run in failed)
        harmed = sum(is_stopped(run, *trial) for run in successful)
        print(
            f"{name}: stops {caught} of {len(failed)} failed runs "
            f"and {harmed} of {len(successful)} successful ones"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
