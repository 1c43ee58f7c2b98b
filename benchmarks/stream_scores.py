"""Streams a score file through Kafka and a Faust worker, and checks it against `sickbay replay`."""

import csv
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import rig

from sickbay.replay.importers import read_scores
from sickbay.streams.events.health import Review, Route
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import DECISIONS, message

COLUMNS = ("group", "agent", "task", "state")


def main() -> None:
    parser = rig.parser(__doc__)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--detector", default="peer")
    options = parser.parse_args()
    reviews = [
        Review(**{name: row[name] for name in Review.model_fields if row[name] is not None})
        for batch in read_scores(options.scores)
        for row in batch.to_pylist()
    ]
    records, groups = [message(r) for r in reviews], {review.group for review in reviews}
    with (
        rig.broker(options.url) as url,
        rig.empty_log(url, HEALTH__DETECTOR=options.detector) as log,
    ):
        with rig.running("worker"):
            rig.decided(log, ["ready"])
            started = time.monotonic()
            log.append(records)
            rig.decided(log, groups, seconds=600)
            seconds = time.monotonic() - started
        routes = {event for event in rig.logged(DECISIONS) if isinstance(event, Route)}
        live = Counter(tuple(getattr(route, name) or "" for name in COLUMNS) for route in routes)
        out = load_settings().data_dir / "decisions.csv"
        command = [rig.SICKBAY, "replay", options.scores, "--decisions", out]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with out.open(encoding="utf-8") as file:
            replayed = Counter(tuple(row[name] for name in COLUMNS) for row in csv.DictReader(file))

    differing = (live - replayed).total() + (replayed - live).total()
    print(f"{len(records):,} scores at {len(records) / seconds:,.0f} a second, sending included")
    print(f"{live.total():,} decisions live, {replayed.total():,} in replay, {differing:,} differ")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
