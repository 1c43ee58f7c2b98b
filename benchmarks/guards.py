"""What the guards add to a low-impact tool call: `python benchmarks/guards.py`."""

import statistics
import tempfile
import time
from collections.abc import Callable

from sickbay.agents import Supervisor

RUNS, CALLS, ROUNDS = 20, 150, 7


def look_up(sku: str, filters: dict[str, object]) -> dict[str, object]:
    return {"sku": sku, "quantity": 7}


def microseconds(bay: Supervisor, tool: Callable[..., object]) -> tuple[float, float]:
    """A call's time as its caller sees it, and the whole process's CPU until it is in the log."""
    waited, cpu = 0.0, time.process_time()
    for _ in range(RUNS):
        with bay.run():
            started = time.perf_counter()
            for number in range(CALLS):
                tool(f"sku-{number}", {"site": "north", "in_stock": True})
            waited += time.perf_counter() - started
        bay.flush()
    return waited / RUNS / CALLS * 1e6, (time.process_time() - cpu) / RUNS / CALLS * 1e6


def main() -> None:
    presets = {"default": {}, "strict": {"preset": "strict", "max_steps": 200}}
    for name, guards in presets.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            Supervisor("bench", data_dir=folder, guards=guards) as bay,
        ):
            guarded = bay.tool(impact="low")(look_up)
            microseconds(bay, guarded)
            bare, _ = microseconds(bay, look_up)
            rounds = [microseconds(bay, guarded) for _ in range(ROUNDS)]
        waited, cpu = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(
            f"{name}: {waited - bare:.0f} µs added to a call; "
            f"{cpu:.0f} µs of CPU with the background writing of its audit record"
        )


if __name__ == "__main__":
    main()
