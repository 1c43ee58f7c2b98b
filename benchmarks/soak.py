"""`sickbay up` over time, on Kafka.

memory:  resident memory under steady load, and then whether a deleted store comes back the same.
restart: how long after SIGKILL and a new start a worker with large tables is deciding again.
"""

import json
import shutil
import sys
import time
from itertools import islice
from statistics import median

import psutil
import rig

from sickbay.replay.store import connect
from sickbay.streams.log import Log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import REVIEWS, message

VIEWS = ("reviews", "decisions", "alerts")


def pour(log: Log, reviews, rate: int, seconds: int):
    """Writes at a steady rate, and yields once a second."""
    began = time.monotonic()
    for tick in range(1, 10 * seconds + 1):
        log.append([message(review) for review in islice(reviews, rate // 10)])
        time.sleep(max(0, began + tick / 10 - time.monotonic()))
        if not tick % 10:
            yield


def contents() -> dict[str, tuple[int, int]]:
    """Each view's count of rows, and a sum over all their values."""
    with connect(load_settings()) as db:
        query = "SELECT count(*), sum(hash(v)) FROM {} v".format
        return {view: db.sql(query(view)).fetchall()[0] for view in VIEWS}


def memory(log: Log, agents: int, rate: int, seconds: int) -> dict[str, object]:
    with rig.running(*rig.STREAMING_PARTS) as up:
        rig.decided(log, ["ready"])
        parts = [p for p in psutil.Process(up.pid).children() if "spawn_main" in str(p.cmdline())]
        began = time.monotonic()
        load = pour(log, rig.fleet(agents), rate, seconds)
        samples = [[part.memory_info().rss / 2**20 for part in parts] for _ in load]
        achieved = rate * seconds / (time.monotonic() - began)
        behind = rig.store_lag()
        rig.decided(log, rig.group_names(agents))
        drained = time.monotonic() - began - seconds

    # In a run of ten minutes: the half minute after the first minute, and the last half minute.
    span = max(1, seconds // 20)
    early, late = samples[2 * span : 3 * span], samples[-span:]
    megabytes = {
        name: [round(median(sample[place] for sample in own)) for own in (early, late)]
        for place, name in enumerate(rig.STREAMING_PARTS)
    }
    before, after = map(sum, zip(*megabytes.values(), strict=True))
    rows = contents()
    shutil.rmtree(load_settings().data_dir / "store")
    began = time.monotonic()
    rebuilt = contents()
    return {
        "events_a_second": round(achieved),
        "seconds_to_drain": round(drained, 1),
        "store_lag_at_end": behind,
        "megabytes_early_and_late": megabytes,
        "growth_percent": round(100 * (after / before - 1), 1),
        "rows": {view: count for view, (count, _) in rows.items()},
        "rebuild_seconds": round(time.monotonic() - began, 1),
        "rebuilt_alike": rebuilt == rows,
    }


def restart(log: Log, agents: int, rate: int, seconds: int) -> dict[str, object]:
    groups = rig.group_names(agents)
    with rig.running("worker") as worker:
        reviews = rig.fleet(agents)
        log.append([message(review) for review in islice(reviews, agents)])
        rig.decided(log, groups, 600)
        for _ in pour(log, reviews, rate, seconds):
            pass
        worker.kill()
    began = time.monotonic()
    with rig.running("worker") as worker:
        rig.decided(log, groups[:: max(1, len(groups) // 100)], 600)
        return {
            "agents": agents,
            "events": sum(log.ends([REVIEWS]).values()),
            "seconds_until_deciding": round(time.monotonic() - began, 1),
            "megabytes": psutil.Process(worker.pid).memory_info().rss >> 20,
        }


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("what", choices=["memory", "restart"])
    parser.add_argument("--agents", type=int, help="10,000 for memory and 100,000 for restart")
    parser.add_argument("--seconds", type=int, help="of load: 600 for memory and 60 for restart")
    parser.add_argument("--rate", type=int, default=10_000, help="events a second")
    options = parser.parse_args()
    run, agents, seconds = (
        (memory, 10_000, 600) if options.what == "memory" else (restart, 100_000, 60)
    )
    with rig.broker(options.url) as url, rig.empty_log(url) as log:
        result = run(log, options.agents or agents, options.rate, options.seconds or seconds)
    print(json.dumps(result))
    sys.exit(result.get("rebuilt_alike") is False)


if __name__ == "__main__":
    main()
