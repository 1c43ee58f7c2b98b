"""Takes the broker away from a serving agent and its worker, and checks what arrives afterwards."""

import argparse
import json
import sys
import time

import rig

from sickbay.agents import Supervisor
from sickbay.streams.events.health import Review
from sickbay.streams.topics import REVIEWS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--timeout", default="5", help="the setting kafka.timeout")
    options = parser.parse_args()
    with (
        rig.own_broker() as broker,
        rig.empty_log(broker.url, HEALTH__DETECTOR="window") as log,
        rig.running("worker") as worker,
        Supervisor("desk", kafka={"timeout": options.timeout}) as bay,
    ):

        @bay.role(standby=lambda question: "standby", rules=[lambda reply: reply == "standby"])
        def answer(question: str) -> str:
            return "primary"

        for _ in range(4):
            bay.score(agent="answer", value=0)
        bay.routes.sync("desk", 120)
        with bay.run("before"):
            replies = [answer("Why?")]

        broker.stop()
        slowest, end = 0.0, time.monotonic() + options.seconds
        while (began := time.monotonic()) < end:
            with bay.run(f"run-{len(replies)}"):
                replies.append(answer("Why?"))
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.01)
        broker.start()

        began = time.monotonic()
        bay.client.flush(120)
        rig.decided(log, ["desk"])
        recovery = time.monotonic() - began
        reviews = [event for event in rig.logged(REVIEWS) if isinstance(event, Review)]
        result = {
            "served": len(replies),
            "kept_its_route": set(replies) == {"standby"},
            "arrived": len({review.task for review in reviews if review.standby}),
            "worker_survived": worker.poll() is None,
            "slowest_call_ms": round(1000 * slowest, 1),
            "seconds_to_catch_up": round(recovery, 1),
        }
    print(json.dumps(result))
    sys.exit(
        not (result["kept_its_route"] and result["worker_survived"])
        or result["arrived"] != len(replies)
    )


if __name__ == "__main__":
    main()
