"""How many events a second the materialiser stores, from a log that is filled beforehand.

    python benchmarks/materialiser.py [--events 2000000] [--agents 10000] [--url kafka://HOST:PORT]

One in a hundred records is a repeat. The store is built three times, and each time the rows are
counted and compared with the first's. The last line is JSON, with the medians.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import time
import uuid
from contextlib import closing

from sickbay.replay.store import connect
from sickbay.replay.store.compaction import compact
from sickbay.replay.store.folder import Folder
from sickbay.replay.store.materialiser import catch_up
from sickbay.streams.events.health import Review
from sickbay.streams.log import Log, open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import message

CHUNK = 50_000


def fill(log: Log, events: int, agents: int) -> None:
    rng = random.Random(1)
    for first in range(0, events, CHUNK):
        messages = [
            message(
                Review(
                    group=f"group-{number % agents // 10}",
                    agent=f"agent-{number % 10}",
                    task=f"run-{number // 10}",
                    score=round(rng.random(), 2),
                    client="benchmark",
                    seq=number,
                )
            )
            for number in range(first, min(events, first + CHUNK))
        ]
        log.append(messages + messages[: len(messages) // 100])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--url", help="a running broker; without one, the embedded log")
    arguments = parser.parse_args()
    walls, cpus, contents = [], [], set()
    with tempfile.TemporaryDirectory() as data_dir:
        prefix = f"bench-{uuid.uuid4().hex[:8]}"
        settings = load_settings(data_dir=data_dir, url=arguments.url, kafka={"prefix": prefix})
        with closing(open_log(settings)) as log:
            fill(log, arguments.events, arguments.agents)
            folder = Folder.of(settings, log.identity)
            for _ in range(3):
                wall, cpu = time.perf_counter(), time.process_time()
                catch_up(log, folder)
                compact(folder)
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
                with connect(settings) as db:
                    contents.update(
                        db.sql("SELECT count(*), sum(hash(r)) FROM reviews r").fetchall()
                    )
                shutil.rmtree(folder.path)
    if [count for count, _ in contents] != [arguments.events]:
        raise SystemExit(f"the store does not hold each event once, alike each time: {contents}")
    rates = {"events_a_second": walls, "events_a_cpu_second": cpus}
    print(json.dumps({k: round(arguments.events / statistics.median(v)) for k, v in rates.items()}))


if __name__ == "__main__":
    main()
