"""Faust, a partition's fetch at a time. Every private name of Faust that we rely on is here.

Faust forms the group, keeps each table with its source's partitions and recovers it. It does not
count acknowledgements or write the changelog: it would commit past a failed send.
"""

# pyright: reportPrivateUsage=false, reportIncompatibleMethodOverride=false
# pyright: reportUnknownMemberType=false, reportUnknownVariableType=false

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import faust
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.app.base import BootStrategy
from faust.serializers.codecs import Codec
from faust.transport.drivers import aiokafka as stock
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from ..log.kafka_connection import Connection
from ..log.kafka_fetch import Fetch, FetchConsumer
from ..loops import new_event_loop
from ..settings.kafka import KafkaSettings
from .shard import Shard

Process = Callable[[int, Fetch], Awaitable[None]]

# Faust narrates its retries and late timers. What matters reaches us as an exception.
for name in ("faust", "mode", __name__):
    logging.getLogger(name).setLevel(logging.CRITICAL)


class App(faust.App):
    class BootStrategy(BootStrategy):  # pyright: ignore[reportIncompatibleVariableOverride]
        enable_kafka_producer = False

    def __init__(
        self,
        connection: Connection,
        kafka: KafkaSettings,
        commit: Callable[[], Awaitable[None]],
    ) -> None:
        """`commit` runs at each interval, rebalance and stop."""
        self.connection = connection
        self.commit_state = commit
        self.failure: Exception | None = None
        """Why the app must be stopped. Crashing it would leave no way to stop it cleanly."""
        self.fetched: dict[TopicPartition, int] = {}
        """Where each partition's latest fetch ended, whether or not Faust has handed it on."""
        self._channels: list[Any] = []
        self._processing = 0
        self._took_a_fetch = asyncio.Event()
        super().__init__(
            kafka.prefix,
            loop=asyncio.get_running_loop(),
            Table=ShardTable,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_recovery_delay=0,
            broker_commit_interval=kafka.checkpoint_seconds,
            broker_session_timeout=kafka.session_seconds,
        )

    def add_table(self, name: str, changelog: str) -> "ShardTable":
        return cast(ShardTable, self.Table(name, changelog_topic=self._fetches(changelog)))

    def add_agent(self, name: str, topic: str, process: Process) -> None:
        """Hands each fetch of the topic to `process`, one at a time. An error is the `failure`."""

        async def agent(stream: Any) -> None:
            self._channels.append(stream.channel)
            try:
                async for event in stream.events():
                    self._took_a_fetch.set()
                    if not self.failure:
                        self._processing += 1
                        try:
                            await process(event.message.partition, event.value)
                        finally:
                            self._processing -= 1
            except Exception as error:
                self.failure = error  # Faust would restart the agent and carry on.

        self.agent(self._fetches(topic), name=name)(agent)

    def trouble(self) -> BaseException | None:
        """What has stopped the work, if anything has."""
        # Faust never asks why it could not join the group, and would wait for ever.
        consumer = cast(Any, self.consumer)._thread._consumer
        refusal = getattr(consumer and consumer._coordinator, "_pending_exception", None)
        return self.failure or self.crash_reason or refusal

    @property
    def is_folding(self) -> bool:
        return self._processing > 0

    async def keeping_up(self) -> None:
        """Returns once the agents have taken up every fetch."""
        while not all(channel.empty() for channel in self._channels):
            self._took_a_fetch.clear()
            with suppress(TimeoutError):  # A rebalance empties the channels without a word.
                await asyncio.wait_for(self._took_a_fetch.wait(), 0.2)

    async def rewind(self, partition: TopicPartition, offset: int) -> None:
        with suppress(KafkaError, AssertionError, TimeoutError):  # A rebalance has rewound it.
            await self.consumer.seek_wait({TP(*partition): offset})

    async def publish_progress(self, offsets: Mapping[TopicPartition, int]) -> None:
        """As the group's committed offsets. They may be lost: a table knows its own position."""
        thread = cast(Any, self.consumer)._thread
        await thread.call_thread(thread.commit_if_possible, offsets)

    def _fetches(self, topic: str) -> Any:
        """A topic whose values are `Fetch`es."""
        return self.topic(topic, value_type=bytes, value_serializer=_AsItIs(), acks=False)

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """State is in memory."""


class ShardTable(faust.Table[Any, Any]):
    """A processor's state: a shard for each partition that this worker has recovered."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.shards: dict[int, Shard] = {}
        self._recovering: dict[int, Shard] = {}

    async def on_changelog_event(self, event: Any) -> None:
        fetch: Fetch = event.value
        shard = self._recovering.setdefault(event.message.partition, Shard())
        try:
            for key, value in zip(fetch.keys, fetch.values, strict=True):
                shard.restore(key or b"", value)
        except Exception as error:
            cast(App, self.app).failure = error  # Recovery would log it and carry on.

    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        """Each event has been applied as it came."""

    async def on_recovery_completed(self, active_tps: set[TP], standby_tps: set[TP]) -> None:
        # Only now is it certain that Faust will read a lost partition from its start again.
        self._recovering = {n: self._recovering.get(n) or Shard() for _, n in active_tps}
        for shard in self._recovering.values():
            shard.resume()
        self.shards = dict(self._recovering)


class _AsItIs(Codec):
    def _loads(self, s: Any) -> Any:
        return s


class _ConsumerThread(stock.AIOKafkaConsumerThread):
    async def on_thread_stop(self) -> None:
        # Leaving the group is a courtesy, which an absent broker must not prolong.
        with suppress(KafkaError, TimeoutError):
            await asyncio.wait_for(super().on_thread_stop(), 3)

    def _create_worker_consumer(self, transport: Any) -> Any:
        app = cast(App, self.app)
        session_ms = int(app.conf.broker_session_timeout * 1000)
        return FetchConsumer(
            group_id=app.conf.id,
            partition_assignment_strategy=[app.assignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 12,
            rebalance_timeout_ms=30_000,
            **app.connection.options,
        )

    async def _fetch_records(self, consumer: Any, active_partitions: Any, **limits: Any) -> Any:
        # Faust only leaves a paused partition's records lying, and each time that some arrive,
        # aiokafka waits 100 ms for them to be taken before it fetches any others.
        paused, idle = consumer.paused(), consumer.assignment() - active_partitions
        consumer.pause(*(idle - paused))
        consumer.resume(*(paused - idle))
        return await super()._fetch_records(consumer, active_partitions, **limits)

    async def commit_if_possible(self, offsets: Mapping[TopicPartition, int]) -> None:
        consumer: Any = self._ensure_consumer()
        assigned = consumer.assignment()
        if owned := {partition: at for partition, at in offsets.items() if partition in assigned}:
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(consumer.commit(owned), 5)


class _Consumer(stock.Consumer):
    def _new_consumer_thread(self) -> Any:
        options: Any = {"loop": self.loop, "thread_loop": new_event_loop(), "beacon": self.beacon}
        return _ConsumerThread(self, **options)

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:  # noqa: ASYNC109
        # Faust's own back pressure counts messages, and sleeps a second when all are held back.
        app = cast(App, self.app)
        await app.keeping_up()
        async with self._fetching:
            # A rebalance empties Faust's set. To aiokafka that means every partition, and Faust
            # then drops what it gets.
            wanted = set(active_partitions)
            records: Any = await super()._getmany(wanted, min(timeout, 0.2)) if wanted else {}
        app.fetched |= {TopicPartition(*at): own[-1].end for at, own in records.items()}
        return records

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        # Or a fetch from before the rebalance could take, and drop, the start of a changelog.
        async with self._fetching:
            await super().seek_wait(partitions)

    @cached_property
    def _fetching(self) -> asyncio.Lock:
        return asyncio.Lock()

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        last = cast(Fetch, record).end - 1
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            *tp, last, 0, 1, None, None, record, None, 0, 0, tp, generation_id=generation
        )

    async def force_commit(self, *_: Any, **__: Any) -> bool:
        if not self.app.crashed:
            await cast(App, self.app).commit_state()
        return True

    def verify_event_path(self, now: float, tp: TP) -> None:
        """It looks for acknowledgements, and there are none."""


class _Transport(stock.Transport):
    Consumer = _Consumer
