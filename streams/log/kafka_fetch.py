"""An aiokafka consumer that hands on each partition's fetch whole, as columns.

Its own `ConsumerRecord` costs more than all that we do with a record. Leaving it out takes private
names, which is why aiokafka's version is pinned.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import FetchResult

from .base import Batch, Partition


class Fetch(NamedTuple):
    """All that a partition holds from `start` up to `end`: nothing, if only transaction markers."""

    start: int
    end: int
    offsets: Sequence[int]
    appended: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]

    def without_first(self, count: int) -> "Fetch":
        if not count:
            return self
        start = self.offsets[count - 1] + 1
        columns = (
            self.offsets[count:],
            self.appended[count:],
            self.keys[count:],
            self.values[count:],
        )
        return Fetch(start, self.end, *columns)

    def batch(self, partition: Partition, partition_count: int) -> Batch:
        return Batch(
            partition, partition_count, self.offsets, self.appended, self.keys, self.values
        )


class FetchConsumer(AIOKafkaConsumer):
    """`getmany` gives each partition a list of one `Fetch`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(  # pyright: ignore[reportUnknownMemberType]
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            isolation_level="read_committed",
            # A partition that missed a request waits this long for the next.
            fetch_max_wait_ms=200,
            # These count compressed bytes, and events may unpack to twenty times as many.
            max_partition_fetch_bytes=2**19,
            fetch_max_bytes=2**22,
            **options,
        )

    async def start(self) -> None:
        await super().start()
        fetcher: Any = self._fetcher
        fetcher._records = _Arrivals()


class _Arrivals(dict[Any, Any]):
    def __setitem__(self, partition: Any, result: Any) -> None:
        records: Any = getattr(result, "_partition_records", None)
        if isinstance(result, FetchResult):
            records._records_iterator = _as_one_fetch(records)
        super().__setitem__(partition, result)


def _as_one_fetch(fetched: Any) -> Iterator[Fetch]:
    start = fetched.next_fetch_offset
    fetched._consumer_record = _as_it_is
    offsets, appended, keys, values = list[int](), list[int](), list[Any](), list[Any]()
    # No record is kept, or the garbage collector would go through them again and again.
    for record in fetched._unpack_records():
        offsets.append(record.offset)
        appended.append(record.timestamp)
        keys.append(record.key)
        values.append(record.value)
    yield Fetch(start, fetched.next_fetch_offset, offsets, appended, keys, values)


def _as_it_is(_partition: object, record: object) -> object:
    return record
