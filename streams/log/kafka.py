"""The log on Kafka: aiokafka on a thread of its own, behind blocking calls with deadlines."""

import asyncio
import threading
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from typing import Any, TypeVar

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from ..errors import BadSettings, LogUnavailable
from ..fold import home_partition
from ..loops import new_event_loop
from ..settings import Settings
from ..topics import TOPICS, Message, Topic
from .base import Batch, Partition, Positions, Reader
from .kafka_connection import Connection, hang_up
from .kafka_fetch import FetchConsumer
from .kafka_reader import KafkaReader
from .kafka_topics import declare, topic_name
from .kafka_writer import Writer

T = TypeVar("T")

# Its first record names this log: topics that are deleted and made again are another log.
_IDENTITY = Topic("identity", (), ordered=True)


class KafkaLog:
    def __init__(self, settings: Settings) -> None:
        self.connection = Connection(settings)
        self._kafka = settings.kafka
        self._counts: dict[Topic, int] = {}
        self._writer = Writer(self.connection)
        self._clients: set[Any] = set()
        self._closed = False
        self._closing = threading.Lock()
        self._loop = new_event_loop()
        self._loop.set_default_executor(_Inline())
        self._thread = threading.Thread(target=self._serve, name="sickbay-kafka", daemon=True)
        self._thread.start()
        try:
            self._admin: Any = self.call(self._connect())
            self._counts |= self.ask(declare(self._admin, self._kafka, [*TOPICS, _IDENTITY], {}))
        except BaseException:
            self.close()
            raise

    @property
    def identity(self) -> str:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        first = Partition(_IDENTITY, 0)
        if not self.ends([_IDENTITY])[first]:
            self.append([Message(_IDENTITY, b"identity", uuid.uuid4().hex.encode())])
        with closing(self._reader([first], {})) as reader:
            while not (batches := reader.poll(1)):
                pass
        return (batches[0].values[0] or b"").decode()

    def declare(self, topic: Topic, like: Topic, config: Mapping[str, object]) -> None:
        """Creates or verifies a topic whose partitions go one to one with those of `like`."""
        count = self.partition_count(like)
        kafka = self._kafka.model_copy(update={"partitions": count})
        self._counts |= self.ask(declare(self._admin, kafka, [topic], config))
        if self._counts[topic] != count:
            raise BadSettings(
                f"{topic_name(kafka, like)} was created with {self._counts[topic]} partitions and "
                f"now has {count}, which moves its keys; start afresh under another kafka.prefix"
            )

    def partitions(self, topics: Collection[Topic]) -> list[Partition]:
        return [Partition(t, n) for t in topics for n in range(self.partition_count(t))]

    def partition_count(self, topic: Topic) -> int:
        if topic not in self._counts:
            self._counts |= self.ask(declare(self._admin, self._kafka, [topic], {}))
        return self._counts[topic]

    def address(self, partition: Partition) -> TopicPartition:
        return TopicPartition(topic_name(self._kafka, partition.topic), partition.number)

    def append(self, messages: Sequence[Message]) -> None:
        placed: dict[Partition, list[Message]] = defaultdict(list)
        for message in messages:
            number = home_partition(message.key, self.partition_count(message.topic))
            placed[Partition(message.topic, number)].append(message)
        self.append_to(placed)

    def append_to(self, placed: dict[Partition, list[Message]]) -> None:
        """Like `append`, for records whose keys do not pick their partitions."""
        if placed:
            self.call(self._writer.write({self.address(p): sent for p, sent in placed.items()}))

    def reader(self, topics: Collection[Topic], start: Positions | None = None) -> Reader:
        return self._reader(self.partitions(topics), start or {})

    def starts(self, topics: Collection[Topic]) -> Positions:
        return self._offsets(self.partitions(topics), self._lookout.beginning_offsets)

    def ends(self, topics: Collection[Topic]) -> Positions:
        return self._offsets(self.partitions(topics), self._lookout.end_offsets)

    def find(self, topic: Topic, keys: Collection[bytes]) -> list[Batch]:
        wanted = set(keys)
        homes = {
            Partition(topic, home_partition(key, self.partition_count(topic))) for key in wanted
        }
        found: list[Batch] = []
        for batch in self._scan(list(homes)):
            if rows := [row for row, key in enumerate(batch.keys) if key in wanted]:
                found.append(batch.take(rows))
        return found

    def progress(self, processor: str, topic: Topic) -> Positions:
        """The workers' consumer group commits what every processor of a topic has stored."""
        committed = self.ask(
            _patiently(self._admin.list_consumer_group_offsets, self._kafka.prefix)
        )
        return {
            partition: max(found.offset, 0) if (found := committed.get(address)) else 0
            for address, partition in self._addresses(self.partitions([topic])).items()
        }

    def trim(self, before: Positions) -> None:
        cuts = {self.address(p): RecordsToDelete(offset) for p, offset in before.items()}
        self.ask(_patiently(self._admin.delete_records, cuts))

    def close(self) -> None:
        with self._closing:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def ask(self, question: Coroutine[Any, Any, T]) -> T:
        """Like `call`, with the deadline of the settings."""
        return self.call(question, self.connection.timeout)

    def call(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        """Runs `work` on the log's thread, and turns aiokafka's errors into ours."""
        with self._closing:
            if self._closed:
                work.close()
                raise LogUnavailable("the log has been closed")
            outcome = asyncio.run_coroutine_threadsafe(_within(seconds, work), self._loop)
        try:
            return outcome.result()
        except (errors.KafkaError, OSError, CancelledError) as error:
            raise self.connection.explain(error) from None

    async def consumer(self) -> Any:
        consumer = FetchConsumer(**self.connection.options)
        self._clients.add(consumer)
        try:
            await consumer.start()
        except BaseException:
            await self.release(consumer)
            raise
        return consumer

    async def release(self, consumer: Any) -> None:
        self._clients.discard(consumer)
        await hang_up(consumer.stop())

    @cached_property
    def _lookout(self) -> Any:
        """A consumer that never fetches, so that its questions wait behind no long poll."""
        return self.ask(self.consumer())

    def _offsets(self, partitions: list[Partition], question: Any) -> Positions:
        addresses = self._addresses(partitions)
        client = self._lookout._client

        async def asking() -> dict[TopicPartition, int]:
            # Left to itself, aiokafka learns of one topic at a time, with a pause after each.
            await asyncio.gather(*(client.add_topic(address.topic) for address in addresses))
            return await question(list(addresses))

        answers = self.ask(asking()) if addresses else {}
        return {partition: answers[address] for address, partition in addresses.items()}

    def _addresses(self, partitions: list[Partition]) -> dict[TopicPartition, Partition]:
        return {self.address(partition): partition for partition in partitions}

    def _reader(self, partitions: list[Partition], start: Positions) -> Reader:
        return KafkaReader(self, self._addresses(partitions), start)

    def _scan(self, partitions: list[Partition]) -> Iterator[Batch]:
        ends = self._offsets(partitions, self._lookout.end_offsets)
        if partitions := [partition for partition in partitions if ends[partition]]:
            with closing(self._reader(partitions, {})) as reader:
                while any(reader.positions[p] < ends[p] for p in partitions):
                    yield from reader.poll(0.2)

    async def _connect(self) -> Any:
        admin = AIOKafkaAdminClient(**self.connection.options)
        try:
            async with asyncio.timeout(self.connection.timeout):
                await admin.start()
                await admin.describe_topics([])
        except (errors.KafkaError, OSError):
            await hang_up(admin.close())
            raise await self.connection.diagnose() from None
        return admin

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.run_until_complete(self._disconnect())
        self._loop.close()

    async def _disconnect(self) -> None:
        stops = [self._writer.close(), *map(self.release, list(self._clients))]
        if admin := getattr(self, "_admin", None):
            stops.append(hang_up(admin.close()))
        await asyncio.gather(*stops, return_exceptions=True)
        # No caller may be left waiting on a closed log.
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=1)


class _Inline(ThreadPoolExecutor):
    """aiokafka logs in on an executor, and a real one refuses work during a flush at exit."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


async def _within(seconds: float | None, work: Awaitable[T]) -> T:
    async with asyncio.timeout(seconds):
        return await work


async def _patiently(request: Callable[[Any], Awaitable[T]], argument: object) -> T:
    """For requests that aiokafka does not retry while a leader or coordinator is being chosen."""
    while True:
        try:
            return await request(argument)
        except errors.KafkaError as error:
            if not error.retriable:
                raise
        await asyncio.sleep(0.1)
