"""Ends a worker that has stopped reading, so that it is replaced and does not hold its partitions.

Its heartbeats run on another thread, so Kafka would take it for healthy for ever.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence

from ..errors import LogUnavailable, SickbayError
from ..log import Partition
from ..log.kafka import KafkaLog
from .driver import App
from .shell import Shell

# Looks are counted, and not time, so that a process which was frozen does not blame itself.
INTERVAL_SECONDS, LOOKS = 5, 12

Place = tuple[Partition, int]


async def watch(app: App, log: KafkaLog, shells: Sequence[Shell]) -> None:
    looks = Counter[Place]()
    while True:
        fetched = dict(app.fetched)
        await asyncio.sleep(INTERVAL_SECONDS)
        places = [place for shell in shells for place in shell.positions()]
        is_recovering = app.rebalancing and app.fetched != fetched
        behind = [] if is_recovering else await asyncio.to_thread(_behind, log, places)
        # A fold that waits for the broker to take its messages has not stalled.
        looks = Counter({place: looks[place] + (not app.is_folding) for place in behind})
        for (partition, position), count in looks.items():
            if count >= LOOKS:
                raise SickbayError(
                    f"the worker has stalled at offset {position} of {partition.topic.name}:"
                    f"{partition.number}; start it again, and it goes on from its last checkpoint"
                )


def _behind(log: KafkaLog, places: Sequence[Place]) -> list[Place]:
    topics = list({partition.topic for partition, _ in places})
    try:
        starts, ends = log.starts(topics), log.ends(topics)
    except LogUnavailable:
        return []
    return [
        (partition, at) for partition, at in places if max(at, starts[partition]) < ends[partition]
    ]
