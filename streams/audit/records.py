"""Reading one partition, a record at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from ..log.base import Log, Partition
from ..log.scan import scan


class Record(NamedTuple):
    offset: int
    appended: int
    key: bytes | None
    value: bytes | None


def records(log: Log, partition: Partition, end: int) -> Iterator[Record]:
    """All that the partition still has before `end`."""
    start = {**log.ends([partition.topic]), partition: log.starts([partition.topic])[partition]}
    for batch in scan(log, {partition: end}, start):
        if batch.partition == partition:
            for row in zip(batch.offsets, batch.appended, batch.keys, batch.values, strict=True):
                if row[0] >= end:
                    return
                yield Record(*row)
