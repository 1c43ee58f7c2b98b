"""From a score's publication to its route's arrival in the same process, beside `sickbay up`."""

import json
import time
from itertools import islice
from statistics import quantiles

import rig

from sickbay.streams.client import Client
from sickbay.streams.events.health import Route
from sickbay.streams.routes import RoutingTable
from sickbay.streams.settings import load_settings

AGENTS = 120
WARM_UP_SECONDS = 5
# Any low score changes a route, which gives a percentile enough samples.
EAGER = {"HEALTH__DETECTOR": "window", "HEALTH__WATCH_AT": "1"}


def measure(url: str | None, rate: int, seconds: int) -> dict[str, float]:
    published: dict[tuple[str, str, str | None], float] = {}
    delays: list[float] = []

    def arrived(route: Route) -> None:
        if sent := published.get((route.group, route.agent, route.task)):
            delays.append(1000 * (time.perf_counter() - sent))

    with rig.empty_log(url, **EAGER) as log, rig.running(*rig.STREAMING_PARTS):
        rig.decided(log, ["ready"])
        with Client(load_settings()) as client:
            routes = RoutingTable(client)
            routes.on_change(arrived)
            reviews = islice(rig.fleet(AGENTS, client=None), rate * (WARM_UP_SECONDS + seconds))
            began = time.perf_counter()
            for number, review in enumerate(reviews):
                # Timed from when it was due, so that a stall of this process counts too.
                due = began + number / rate
                time.sleep(max(0, due - time.perf_counter()))
                if number >= rate * WARM_UP_SECONDS:
                    published[review.group, review.agent, review.task] = due
                client.send(review)
            for group in rig.group_names(AGENTS):
                routes.sync(group, 60)
    cuts = quantiles(delays, n=100)
    figures = {"p50": cuts[49], "p90": cuts[89], "p99": cuts[98], "max": max(delays)}
    return {f"{name}_ms": round(ms, 1) for name, ms in figures.items()} | {"routes": len(delays)}


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="events a second")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--only", choices=["embedded", "kafka"])
    options = parser.parse_args()
    results = {}
    if options.only != "kafka":
        results["embedded"] = measure(None, options.rate, options.seconds)
    if options.only != "embedded":
        with rig.broker(options.url) as url:
            results["kafka"] = measure(url, options.rate, options.seconds)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
