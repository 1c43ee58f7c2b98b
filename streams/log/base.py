"""The interface that both backends keep."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..topics import Message, Topic


class Partition(NamedTuple):
    topic: Topic
    number: int


Positions = Mapping[Partition, int]
"""For each partition, the offset of the next record."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records of one partition, as columns. Never empty."""

    partition: Partition
    partition_count: int
    offsets: Sequence[int]
    appended: Sequence[int]
    """The log's own clock, in milliseconds since 1970."""
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]

    def take(self, rows: Sequence[int]) -> "Batch":
        return Batch(
            self.partition,
            self.partition_count,
            [self.offsets[row] for row in rows],
            [self.appended[row] for row in rows],
            [self.keys[row] for row in rows],
            [self.values[row] for row in rows],
        )


class Reader(Protocol):
    def poll(self, timeout: float) -> list[Batch]:
        """The next records, as soon as there are any; none after `timeout` seconds."""
        ...

    @property
    def positions(self) -> Positions: ...

    def close(self) -> None: ...


class Log(Protocol):
    """Ordered within a partition, and at least once. Safe across threads, but not across a fork.

    Every call blocks, and raises `LogUnavailable` rather than wait for ever.
    """

    @property
    def identity(self) -> str:
        """Differs between two logs, so that offsets from one are never applied to another."""
        ...

    def append(self, messages: Sequence[Message]) -> None:
        """Returns once all are durable. After an error, some may have been written."""
        ...

    def reader(self, topics: Collection[Topic], start: Positions | None = None) -> Reader:
        """Reads from `start`, and from the beginning of any partition that it leaves out."""
        ...

    def starts(self, topics: Collection[Topic]) -> Positions:
        """The first offsets that are still kept."""
        ...

    def ends(self, topics: Collection[Topic]) -> Positions: ...

    def find(self, topic: Topic, keys: Collection[bytes]) -> list[Batch]:
        """Every record with one of these keys, oldest first. On Kafka this is a scan."""
        ...

    def trim(self, before: Positions) -> None:
        """Deletes the records before these offsets. Not for compacted topics."""
        ...

    def progress(self, processor: str, topic: Topic) -> Positions:
        """How far a processor is known to have folded its topic."""
        ...

    def close(self) -> None: ...
