"""Writes records in order, with a deadline."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition, errors

from ..errors import BadInput
from ..topics import Message
from .kafka_connection import Connection, hang_up


class Writer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._producer: Any = None
        self._starting = asyncio.Lock()

    async def write(self, placed: Mapping[TopicPartition, Sequence[Message]]) -> None:
        producer = await self._started()
        sends = [self._write(producer, *pair) for pair in placed.items()]
        outcomes = await asyncio.gather(*sends, return_exceptions=True)
        if failure := next((outcome for outcome in outcomes if outcome), None):
            # It would retry for ever, and its sequence numbers may now have a hole.
            if producer is self._producer:
                await self.close()
            raise failure

    async def close(self) -> None:
        """Abandons what is unsent, which `AIOKafkaProducer.stop` would wait for."""
        producer, self._producer = self._producer, None
        if producer:
            producer._closed = True
            await hang_up(producer._sender.close())
            await hang_up(producer.client.close())

    async def _started(self) -> Any:
        async with asyncio.timeout(self._connection.timeout), self._starting:
            if not self._producer:
                producer = AIOKafkaProducer(
                    enable_idempotence=True,
                    # aiokafka's lz4 is the slow kind: it takes six times as long, and packs worse.
                    compression_type="zstd",
                    max_batch_size=2**19,
                    **self._connection.options,
                )
                try:
                    await producer.start()
                except BaseException:
                    await hang_up(producer.stop())
                    raise
                self._producer = producer
            return self._producer

    async def _write(self, producer: Any, to: TopicPartition, messages: Sequence[Message]) -> None:
        # One batch at a time, so that what gets written is always a prefix.
        for batch in _batches(producer, messages):
            try:
                async with asyncio.timeout(self._connection.timeout):
                    await (await producer.send_batch(batch, to.topic, partition=to.partition))
            except errors.MessageSizeTooLargeError:
                raise BadInput(
                    f"a record is too large for the topic {to.topic}; raise its max.message.bytes"
                ) from None


def _batches(producer: Any, messages: Sequence[Message]) -> Iterator[Any]:
    batch = producer.create_batch()
    for _, key, value in messages:
        while batch.append(timestamp=None, key=key, value=value) is None:
            yield batch
            batch = producer.create_batch()
    yield batch
