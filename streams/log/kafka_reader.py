"""Follows partitions from given offsets, outside any consumer group."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from aiokafka import TopicPartition

from ..errors import LogUnavailable
from .base import Batch, Partition, Positions

if TYPE_CHECKING:
    from .kafka import KafkaLog


class KafkaReader:
    def __init__(
        self, log: "KafkaLog", partitions: dict[TopicPartition, Partition], start: Positions
    ) -> None:
        self._log = log
        self._partitions = partitions
        self._positions = {partition: start.get(partition, 0) for partition in partitions.values()}
        self._last_answer: object = None
        self._silence = 0.0
        self._consumer = log.ask(self._open())

    @property
    def positions(self) -> Positions:
        return dict(self._positions)

    def poll(self, timeout: float) -> list[Batch]:
        return self._log.call(self._poll(timeout))

    def close(self) -> None:
        with suppress(LogUnavailable):
            self._log.ask(self._log.release(self._consumer))

    async def _open(self) -> Any:
        consumer = await self._log.consumer()
        consumer.assign(list(self._partitions))
        for address, partition in self._partitions.items():
            consumer.seek(address, self._positions[partition])
        return consumer

    async def _poll(self, seconds: float) -> list[Batch]:
        fetched = await self._consumer.getmany(timeout_ms=seconds * 1000)
        batches: list[Batch] = []
        for address, (fetch,) in fetched.items():
            partition = self._partitions[address]
            self._positions[partition] = fetch.end
            if fetch.offsets:
                batches.append(fetch.batch(partition, self._log.partition_count(partition.topic)))
        if not fetched:
            await self._after_silence(seconds)
        return batches

    async def _after_silence(self, seconds: float) -> None:
        """Tells a quiet topic, whose fetches are answered, from a broker that has gone."""
        answer = [self._consumer.last_poll_timestamp(address) for address in self._partitions]
        self._silence = self._silence + seconds if answer == self._last_answer else 0
        self._last_answer = answer
        if self._silence > self._log.connection.timeout:
            self._silence = 0
            raise self._log.connection.unavailable("has stopped answering")
        # The consumer moves on by itself from records that are no longer kept.
        async with asyncio.timeout(self._log.connection.timeout):
            for address, partition in self._partitions.items():
                self._positions[partition] = await self._consumer.position(address)
