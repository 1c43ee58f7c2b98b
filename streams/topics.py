"""The topics, and which events each carries."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from .events.audit import Erased, Expired, Seal
from .events.base import Alert, DeadLetter, Event
from .events.brakes import (
    GuardStop,
    Kill,
    KillLifted,
    RollbackSeen,
    RollbackTick,
    Sampled,
    SampleReviewed,
    SliceGranted,
    SliceRequested,
    ToolRejected,
)
from .events.deliveries import DeliveryTurn
from .events.health import Echo, Override, Review, Route, SettingsApplied, SettingsInForce, Tick
from .events.imports import ScoresImported
from .events.inbox import INBOX_EVENTS, CaseChanged, CaseEcho
from .events.incidents import Incident
from .events.resumes import RunHeld, RunReleased
from .events.runs import RUN_EVENTS


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    events: tuple[type[Event], ...]
    compacted: bool = False
    ordered: bool = False
    """One partition, so that every reader sees one order across keys."""

    def decode(self, value: bytes) -> Event:
        """Raises pydantic's `ValidationError`."""
        return self._adapter.validate_json(value, strict=True)

    def message(self, event: Event) -> "Message":
        return Message(self, event.key.encode(), event.encode())

    @cached_property
    def _adapter(self) -> TypeAdapter[Event]:
        union: Any = reduce(_either, self.events)
        tagged: Any = Annotated[union, Field(discriminator="type")]
        return TypeAdapter(tagged if len(self.events) > 1 else union)


def _either(left: Any, right: Any) -> Any:
    return left | right


class Message(NamedTuple):
    """A record on its way to the log. On a compacted topic, no value erases the key."""

    topic: Topic
    key: bytes
    value: bytes | None


REVIEWS = Topic("reviews", (Review, Override, SettingsApplied, Tick))
OUTPUTS = Topic("outputs", RUN_EVENTS)
GUARDS = Topic("guards", (GuardStop, ToolRejected))
ROUTING = Topic("routing", (Route, Echo), compacted=True, ordered=True)
DECISIONS = Topic("decisions", (Route, SettingsInForce))
ALERTS = Topic("alerts", (Alert,))
DEAD_LETTERS = Topic("dead-letters", (DeadLetter,))
PAYLOADS = Topic("payloads", (), compacted=True)
INCIDENTS = Topic("incidents", (Incident,))
IMPORTS = Topic("imports", (ScoresImported,), ordered=True)

INBOX = Topic("inbox", INBOX_EVENTS, ordered=True)
CASES = Topic("cases", (CaseChanged,))
RESUMES = Topic("resumes", (RunHeld, RunReleased), ordered=True)
SEALED = Topic("sealed", (), compacted=True)
SAMPLES = Topic("samples", (Sampled, SampleReviewed), ordered=True)
KILLS = Topic("kills", (Kill, KillLifted), ordered=True)
BUDGETS = Topic("budgets", (SliceRequested,), ordered=True)
ROLLBACKS = Topic("rollbacks", (RollbackSeen, RollbackTick), ordered=True)
REPLIES = Topic("replies", (CaseEcho, SliceGranted), ordered=True)

SEALS = Topic("seals", (Seal,))
REMOVALS = Topic("removals", (Erased, Expired), ordered=True)
DELIVERIES = Topic("deliveries", (DeliveryTurn,), ordered=True)

TOPICS = (
    *(REVIEWS, OUTPUTS, GUARDS, ROUTING, DECISIONS, ALERTS, DEAD_LETTERS, PAYLOADS, INCIDENTS),
    IMPORTS,
    *(INBOX, CASES, RESUMES, SEALED, SAMPLES, KILLS, BUDGETS, ROLLBACKS, REPLIES),
    *(SEALS, REMOVALS, DELIVERIES),
)

_HOME = {kind: topic for topic in reversed(TOPICS) for kind in topic.events}


def message(event: Event) -> Message:
    """The event as a record for the first topic that carries its kind."""
    return _HOME[type(event)].message(event)
