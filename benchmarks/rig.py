"""What the streaming benchmarks share: a broker, an empty log, and a fleet's scores."""

import argparse
import os
import random
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from unittest.mock import patch

from sickbay.streams.events.health import Review
from sickbay.streams.log import Log, open_log
from sickbay.streams.log.kafka import KafkaLog
from sickbay.streams.settings import load_settings

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

from support.broker import Broker, Unavailable
from support.logs import logged, until
from support.processes import SICKBAY, decided, members
from support.processes import start as start_up

__all__ = ["SICKBAY", "Broker", "decided", "logged", "members", "start_up", "until"]


STREAMING_PARTS = ("worker", "materialiser", "chores")


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--url", help="a Kafka broker to use; by default one is started")
    return parser


@contextmanager
def broker(url: str | None) -> Iterator[str]:
    if url:
        yield url
    else:
        with own_broker() as own:
            yield own.url


@contextmanager
def own_broker() -> Iterator[Broker]:
    try:
        with tempfile.TemporaryDirectory() as folder, Broker(folder) as own:
            yield own
    except Unavailable as reason:
        sys.exit(str(reason))


@contextmanager
def empty_log(url: str | None, **environment: str) -> Iterator[Log]:
    """Embedded without a URL. This process and its children use it, and it is deleted after."""
    prefix = f"bench-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sickbay.toml").touch()
        own = {
            "URL": url or "",
            "CONFIG": f"{folder}/sickbay.toml",
            "DATA_DIR": folder,
            "KAFKA__PREFIX": prefix,
            "KAFKA__TIMEOUT": "30",
            **environment,
        }
        with (
            patch.dict(os.environ, {f"SICKBAY_{name}": value for name, value in own.items()}),
            closing(open_log(load_settings())) as log,
        ):
            yield log
            if isinstance(log, KafkaLog):
                names = log.ask(log._admin.list_topics())
                log.ask(log._admin.delete_topics([n for n in names if n.startswith(prefix)]))


@contextmanager
def running(*parts: str):
    process = start_up(*parts)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def store_lag() -> int:
    from sickbay.replay.store import Store

    with closing(Store(load_settings())) as store:
        return store.lag()


def group_names(agents: int) -> list[str]:
    """Groups of ten, and one group for a fleet too small for two."""
    return [f"group-{number}" for number in range(max(1, agents // 10))]


def fleet(agents: int, seed: int = 1, client: str | None = "fleet") -> Iterator[Review]:
    """Endless reviews, as a supervisor writes them. A task is scored by each agent of a group.

    Two scores in a hundred are low. A tenth of the time, one agent of a group gets half low.
    """
    chance, groups = random.Random(seed), group_names(agents)
    start, numbers = datetime(2026, 1, 1, tzinfo=UTC), count()
    for task in count():
        for number, group in enumerate(groups):
            degraded = (task // 40 + number) % 10 == 9
            for agent in range(agents // len(groups)):
                low = chance.random() < (0.5 if degraded and agent == 3 else 0.02)
                judge = chance.randint(0, 6) / 10 if low else chance.randint(8, 10) / 10
                yield Review(
                    group=group,
                    agent=f"agent-{agent}",
                    client=client,
                    seq=next(numbers) if client else None,
                    time=start + timedelta(seconds=task, microseconds=chance.randrange(1000)),
                    task=f"task-{task}",
                    score=(1 + judge) / 2,
                    rules=1,
                    judge=judge,
                )
