"""The processes that faults.py mistreats: an agent, and `sickbay up` with a fault built in."""

import argparse
import sys
import threading
import time
from datetime import UTC, datetime
from itertools import islice

import rig

from sickbay.streams.client import Client
from sickbay.streams.errors import LogUnavailable
from sickbay.streams.settings import load_settings


def agent(life: int, agents: int, rate: float) -> None:
    """Prints how many reviews are acknowledged. Each says which life sent it, and its number."""
    reviews, sent = rig.fleet(agents, seed=life, client=None), 0
    began = time.monotonic()
    # Its input closes when the suite wants it to finish, or has itself ended.
    finish = threading.Thread(target=sys.stdin.read, daemon=True)
    finish.start()
    with Client(load_settings()) as client:
        while finish.is_alive():
            due = min(5000, max(1, int(rate * (time.monotonic() - began)) - sent))
            now = datetime.fromtimestamp(time.time(), UTC)
            for review in islice(reviews, due):
                own = {
                    "role": str(life),
                    "step": sent,
                    "task": f"{life}-{review.task}",
                    "time": now,
                }
                client.send(review.model_copy(update=own))
                sent += 1
            try:
                client.flush(2)
                print(sent, flush=True)
            except LogUnavailable:
                pass
            time.sleep(0.1)


def forget_repeats() -> None:
    """Blinds the worker and the store to the numbers by which they know a repeat."""
    from sickbay.replay.store import repeats
    from sickbay.streams.health import processor

    by_group, fingerprints = processor.by_group, repeats.fingerprints
    processor.by_group = lambda table: by_group(table.drop_columns(["client", "seq", "id"]))
    repeats.fingerprints = lambda rows, partition: fingerprints(rows.select(["offset"]), partition)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("role", choices=["agent", "worker", "materialiser"])
    for name in ("life", "agents", "rate", "skew", "blind"):
        parser.add_argument(f"--{name}", type=int, default=0)
    options = parser.parse_args()
    clock = time.time
    time.time = lambda: clock() + options.skew
    if options.blind:
        forget_repeats()
    if options.role == "agent":
        agent(options.life, options.agents, options.rate)
    else:
        from sickbay.cli.main import main as sickbay

        sys.argv[1:] = ["up", "--only", options.role]
        sickbay()


if __name__ == "__main__":
    main()
