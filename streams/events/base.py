"""What all events share, and the events that any part may write."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

Name = Annotated[str, Field(min_length=1, max_length=256)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
# Beyond these lie only mistakes, such as Go's zero time, and some overflow when turned into UTC.
Instant = Annotated[
    AwareDatetime, Field(ge=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


class Value(BaseModel):
    """Frozen, and strict about unknown fields, so that a misspelling is never silently dropped."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Event(Value):
    """One JSON record. Each subclass adds a literal `type`.

    Repeats are recognised by `client` and `seq`, which our clients fill in, or else by `id`.
    """

    v: Literal[1] = 1
    group: Name
    id: Name | None = None
    client: Name | None = None
    seq: Count | None = None
    time: Instant | None = None

    @property
    def key(self) -> str:
        """The record's key, which picks its partition and so its order."""
        return self.group

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class Signed(Event):
    """An event that takes effect only under a trusted signature; see `signing.py`."""

    by: Name
    signer: Name | None = None
    signature: Name | None = None


class Alert(Event):
    """Something that a person should hear about. Alerts with the same `id` are one alert."""

    type: Literal["alert"] = "alert"
    kind: Name
    message: str
    agent: Name | None = None
    run: Name | None = None
    subject: Name | None = None
    """What else it is about, such as a tool or an approval's id."""


class DeadLetter(Event):
    """A record that could not be used. The record itself stays where it was written."""

    type: Literal["dead_letter"] = "dead_letter"
    source_topic: Name
    source_partition: Count
    source_offset: Count
    reason: str
