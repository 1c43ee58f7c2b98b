"""What the client costs an agent's process, on the embedded log.

python benchmarks/client.py
"""

import statistics
import tempfile
import time
from collections.abc import Callable

from sickbay.streams.client import Client
from sickbay.streams.events.health import Review
from sickbay.streams.events.runs import Output
from sickbay.streams.routes import RoutingTable
from sickbay.streams.settings import load_settings

EVENTS = 5000
TEXT = "The disk on db-3 is 97% full, so the nightly export failed. " * 8


def median_us(work: Callable[[], object], times: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(times)) * 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Client(load_settings(data_dir=folder)) as client:
        routes = RoutingTable(client)
        review = Review(group="g", agent="a", score=1)
        output = Output(group="g", run="r", step=0, role="a", agent="a", used=True, seconds=1)
        payloads = {"input": {"question": TEXT}, "output": TEXT}
        kinds = {
            "a review": lambda: client.send(review),
            "an output with 1 KB of payloads": lambda: client.send(output, payloads),
        }
        for name, send in kinds.items():
            median_us(send, EVENTS)
            routes.sync("g", 120)
            started = time.process_time()
            caller = median_us(send, EVENTS)
            routes.sync("g", 120)
            whole = (time.process_time() - started) / EVENTS * 1e6
            print(f"send {name}: {caller:.1f} µs in the caller, {whole:.0f} µs of CPU in all")

        print(f"record: {median_us(lambda: client.record(output, payloads), 500):.0f} µs")
        sync = median_us(lambda: (client.send(review), routes.sync("g")), 200)
        print(f"a review, then sync: {sync / 1000:.1f} ms")
        time.sleep(11)
        started = time.process_time()
        time.sleep(3)
        print(f"idle: {(time.process_time() - started) / 3:.2%} of a core")


if __name__ == "__main__":
    main()
