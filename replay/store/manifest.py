"""What the store holds at one moment: its segments, with the log positions that they reflect."""

from collections.abc import Mapping, Sequence

from pydantic import AwareDatetime

from ...streams.events.base import Value
from ...streams.log import Partition, Positions
from .tables import STORED

FORMAT = 1


class Segment(Value):
    """An immutable Parquet file, and the fingerprints beside it."""

    name: str
    rows: int
    oldest: AwareDatetime
    newest: AwareDatetime


class Gap(Value):
    """Records that the log had dropped before they could be stored."""

    topic: str
    partition: int
    first_offset: int
    last_offset: int
    noticed: AwareDatetime

    def __str__(self) -> str:
        return (
            f"the log dropped offsets {self.first_offset} to {self.last_offset} of {self.topic}, "
            f"partition {self.partition}, before they were stored"
        )


class Manifest(Value):
    format: int = FORMAT
    generation: int = 0
    offsets: Mapping[str, Mapping[int, int]] = {}
    segments: Mapping[str, Sequence[Segment]] = {}
    """By table. Read in this order, each partition's rows come in the order of their offsets."""
    gaps: Sequence[Gap] = ()

    @property
    def positions(self) -> dict[Partition, int]:
        return {
            Partition(topic, number): offset
            for topic in STORED
            for number, offset in self.offsets.get(topic.name, {}).items()
        }

    def of(self, table: str) -> Sequence[Segment]:
        return self.segments.get(table, ())

    def lag(self, ends: Positions) -> int:
        """How many of the records before `ends` are still only in the log."""
        stored = self.positions
        return sum(max(0, end - stored.get(partition, 0)) for partition, end in ends.items())

    def at(self, positions: Positions) -> "Manifest":
        offsets: dict[str, dict[int, int]] = {}
        for (topic, number), offset in (self.positions | dict(positions)).items():
            offsets.setdefault(topic.name, {})[number] = offset
        return self.model_copy(update={"offsets": offsets})

    def holding(self, table: str, segments: Sequence[Segment]) -> "Manifest":
        return self.model_copy(update={"segments": {**self.segments, table: segments}})

    def with_gaps(self, gaps: Sequence[Gap]) -> "Manifest":
        return self.model_copy(update={"gaps": gaps})
