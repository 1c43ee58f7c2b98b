"""Runs one processor on Faust: folds each fetch, delivers its messages, and stores its state."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, TypeVar

from aiokafka import TopicPartition

from ..errors import LogUnavailable, SickbayError
from ..events.base import Alert
from ..fold import Folded, Processor
from ..log import Partition
from ..log.kafka import KafkaLog
from ..log.kafka_fetch import Fetch
from ..outage import Outage, logger
from ..topics import Message, Topic, message
from .driver import App
from .shard import Shard

T = TypeVar("T")

# Compacted within a minute or two, because a restart reads all that is left.
_CHANGELOG = {
    "min.compaction.lag.ms": 30_000,
    "max.compaction.lag.ms": 60_000,
    "delete.retention.ms": 1000,
}


def changelog_of(processor: Processor) -> Topic:
    return Topic(f"state-v1-{processor.name}", (), compacted=True)


class Shell:
    def __init__(self, app: App, log: KafkaLog, processor: Processor) -> None:
        self._app = app
        self._log = log
        self._processor = processor
        self._changelog = changelog_of(processor)
        log.declare(self._changelog, like=processor.topic, config=_CHANGELOG)
        self._behind_at: dict[int, int] = {}
        self._table = app.add_table(processor.name, self._name(self._changelog))
        app.add_agent(processor.name, self._name(processor.topic), self.process)

    async def process(self, number: int, fetch: Fetch) -> None:
        partition = Partition(self._processor.topic, number)
        shard = self._table.shards.get(number)
        if not shard:
            return None
        position = shard.position
        if fetch.start != position and not await self._reconcile(partition, position, fetch):
            return None
        if shard.position != position:  # A rebalance has moved it on meanwhile.
            return await self.process(number, fetch)

        # 1. Fold. This changes nothing yet.
        folded = self._fold(partition, shard, fetch)
        # 2. Deliver, and wait until the broker has it all.
        if folded.messages:
            await _until_answered(self._log.append, folded.messages)
        # 3. Only now let the state move on. `save` stores it together with its position,
        #    so a crash before that repeats messages and never loses or recounts a record.
        if shard.position == position:
            shard.advance(fetch.end, folded.checkpoints)
        return None

    async def save(self) -> dict[TopicPartition, int]:
        """Writes a snapshot of each shard, and returns the positions that now survive a crash."""
        shards = dict(self._table.shards)
        for shard in shards.values():
            shard.snapshot()
        positions = {
            self._log.address(Partition(self._processor.topic, number)): shard.position
            for number, shard in shards.items()
        }
        unsent = {
            Partition(self._changelog, number): [Message(self._changelog, *r) for r in shard.unsent]
            for number, shard in shards.items()
            if shard.unsent
        }
        await asyncio.to_thread(self._log.append_to, unsent)
        for partition, sent in unsent.items():
            del shards[partition.number].unsent[: len(sent)]
        return positions

    def positions(self) -> list[tuple[Partition, int]]:
        topic = self._processor.topic
        return [(Partition(topic, n), shard.position) for n, shard in self._table.shards.items()]

    async def refetch(self) -> None:
        """Asks again for a dropped fetch, which on a quiet topic no later one would reveal."""
        before, self._behind_at = self._behind_at, {}
        for number, shard in list(self._table.shards.items()):
            address = self._log.address(Partition(self._processor.topic, number))
            if shard.position < self._app.fetched.get(address, 0):
                self._behind_at[number] = shard.position
                is_idle = not (self._app.rebalancing or self._app.is_folding)
                if before.get(number) == shard.position and is_idle:
                    await self._app.rewind(address, shard.position)

    def _fold(self, partition: Partition, shard: Shard, fetch: Fetch) -> Folded:
        fetch = fetch.without_first(bisect_left(fetch.offsets, shard.position))
        if not fetch.offsets:
            return Folded()
        batch = fetch.batch(partition, self._log.partition_count(partition.topic))
        return self._processor.fold(batch, shard.checkpoints.get)

    async def _reconcile(self, partition: Partition, position: int, fetch: Fetch) -> bool:
        """Whether to fold a fetch that does not start where the state stands.

        The state is right: Faust starts from the group's offsets, and drops fetches in a rebalance.
        """
        if fetch.start < position:
            if (await _until_answered(self._log.ends, [partition.topic]))[partition] < position:
                raise SickbayError(
                    f"{self._name(partition.topic)} has lost records that were already folded; "
                    f"delete the topic {self._name(self._changelog)} to fold it again"
                )
            return fetch.end > position
        first_kept = (await _until_answered(self._log.starts, [partition.topic]))[partition]
        if fetch.start > first_kept:
            await self._app.rewind(self._log.address(partition), max(position, first_kept))
            return False
        await self._report_gap(partition, position, fetch.start)
        return True

    async def _report_gap(self, partition: Partition, start: int, end: int) -> None:
        place = f"{partition.topic.name}:{partition.number}"
        alert = Alert(
            group="sickbay",
            id=f"log_gap:{self._processor.name}:{place}:{start}",
            kind="log_gap",
            subject=place,
            message=f"Offsets {start} to {end - 1} of {place} were deleted "
            f"before the {self._processor.name} processor had read them.",
        )
        logger.warning(alert.message)
        await _until_answered(self._log.append, [message(alert)])

    def _name(self, topic: Topic) -> str:
        return self._log.address(Partition(topic, 0)).topic


async def _until_answered(call: Callable[[Any], T], argument: object) -> T:
    outage = Outage("Decisions wait until it is back")
    while True:
        try:
            return await asyncio.to_thread(call, argument)
        except LogUnavailable as error:
            outage.failed(error)
        await asyncio.sleep(outage.pause)
