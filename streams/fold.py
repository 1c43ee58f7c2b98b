"""What a processor is. Faust and the embedded runner are shells around this interface."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Protocol

from pydantic import ValidationError

from .errors import describe
from .events.base import DeadLetter, Event
from .log.base import Batch, Partition
from .topics import Message, Topic, message


class Checkpoint(NamedTuple):
    """One key's state with the last offset that it reflects, so the two are stored together."""

    offset: int
    state: bytes


Load = Callable[[str], Checkpoint | None]


@dataclass
class Folded:
    """A shell delivers the messages, then stores the checkpoints, then acknowledges the batch."""

    checkpoints: dict[str, Checkpoint] = field(default_factory=dict[str, Checkpoint])
    messages: list[Message] = field(default_factory=list[Message])


class Processor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def topic(self) -> Topic: ...

    def fold(self, batch: Batch, load: Load) -> Folded:
        """Pure. The outcome does not depend on where batches are cut.

        Records at or below a key's checkpoint are skipped, and a bad record becomes a dead letter.
        """
        ...


class Rejected(NamedTuple):
    offset: int
    reason: str


def dead_letter(partition: Partition, rejected: Rejected, group: str = "sickbay") -> Message:
    topic, number = partition
    letter = DeadLetter(
        group=group,
        id=f"{topic.name}:{number}:{rejected.offset}",
        source_topic=topic.name,
        source_partition=number,
        source_offset=rejected.offset,
        reason=rejected.reason[:1000],
    )
    return message(letter)


class Logged(NamedTuple):
    offset: int
    appended: int
    event: Event


def decode(batch: Batch) -> Iterator[Logged | Rejected]:
    """Each record as an event, or the reason why it is not one."""
    topic = batch.partition.topic
    for offset, appended, value in zip(batch.offsets, batch.appended, batch.values, strict=True):
        try:
            yield Logged(offset, appended, topic.decode(value or b""))
        except ValidationError as error:
            yield Rejected(offset, describe(error))


@lru_cache(1 << 16)
def home_partition(key: bytes, partition_count: int) -> int:
    """As Kafka's Java client places a key."""
    if partition_count == 1:
        return 0
    # Imported late, so that embedded programs never load aiokafka.
    from aiokafka.partitioner import murmur2  # pyright: ignore[reportUnknownVariableType]

    return (murmur2(key) & 0x7FFFFFFF) % partition_count


def misplaced(key: str, batch: Batch) -> str | None:
    """Why a key's records cannot be folded on this partition, if they belong on another."""
    home = home_partition(key.encode(), batch.partition_count)
    if home == batch.partition.number:
        return None
    return (
        f"{key!r} belongs on partition {home}: use it as the record's key, placed by murmur2 "
        "(in librdkafka, set partitioner=murmur2_random)"
    )
