"""The time and peak memory of `sickbay replay` as a whole command, on simulated stored scores.

python benchmarks/replay_speed.py --scores 10000000 100000000
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SICKBAY = Path(sys.executable).with_name("sickbay")
FILL = Path(__file__).with_name("fill_store.py")


def fill(folder: str, scores: int, agents: int) -> None:
    sizes = ["--events", str(scores), "--agents", str(agents), "--only-reviews"]
    subprocess.run([sys.executable, FILL, folder, *sizes], check=True, stdout=subprocess.DEVNULL)


def replay(folder: str, detector: str, scores: int) -> tuple[float, float]:
    """Seconds, and peak resident megabytes."""
    started = time.perf_counter()
    with subprocess.Popen(
        [SICKBAY, "replay", "--detector", detector],
        env=os.environ | {"SICKBAY_DATA_DIR": folder, "SICKBAY_URL": ""},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status or f"Replayed {scores:,} scores" not in printed:
        raise SystemExit(f"the replay did not read all {scores:,} scores:\n{printed}")
    return time.perf_counter() - started, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=int, nargs="+", default=[10_000_000, 100_000_000])
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--detectors", nargs="+", default=["window", "adaptive"])
    arguments = parser.parse_args()
    # The first size only warms the compiler's cache.
    for number, scores in enumerate([100_000, *arguments.scores]):
        with tempfile.TemporaryDirectory() as folder:
            fill(folder, scores, arguments.agents)
            for detector in arguments.detectors:
                seconds, megabytes = replay(folder, detector, scores)
                if number:
                    print(f"{scores:>12,} scores  {detector:9}{seconds:6.1f} s{megabytes:7,.0f} MB")
