"""Reading a log up to its present end."""

from collections.abc import Iterator
from contextlib import closing

from .base import Batch, Log, Positions


def scan(log: Log, ends: Positions, start: Positions | None = None) -> Iterator[Batch]:
    """Every record before `ends`, and perhaps some later ones of the same topics."""

    def reached(positions: Positions) -> bool:
        return all(positions.get(partition, 0) >= end for partition, end in ends.items())

    if reached(start or {}):
        return
    with closing(log.reader({partition.topic for partition in ends}, start)) as reader:
        while not reached(reader.positions):
            yield from reader.poll(0.2)
