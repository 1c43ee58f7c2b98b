"""The shape that the brakes' folds share: one small state for each key, one event at a time."""

from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Generic, TypeVar

from ..events.base import Event, Value
from ..fold import Checkpoint, Folded, Load, Logged, Rejected, dead_letter, decode
from ..log.base import Batch
from ..topics import Topic, message

State = TypeVar("State", bound=Value)


class KeyedFold(ABC, Generic[State]):
    name: str
    topic: Topic
    state_type: type[State]

    def key(self, event: Event) -> str:
        return event.key

    @abstractmethod
    def step(self, state: State | None, logged: Logged) -> tuple[State | None, list[Event | str]]:
        """The next state and what to publish. A string is a reason to dead-letter the record."""

    def fold(self, batch: Batch, load: Load) -> Folded:
        folded = Folded()
        for logged in decode(batch):
            if isinstance(logged, Rejected):
                folded.messages.append(dead_letter(batch.partition, logged))
                continue
            key = self.key(logged.event)
            stored = folded.checkpoints.get(key) or load(key)
            if stored and logged.offset <= stored.offset:
                continue
            state = self.state_type.model_validate_json(stored.state) if stored else None
            after, results = self.step(state, logged)
            if after and after != state:
                encoded = after.model_dump_json(exclude_none=True).encode()
                folded.checkpoints[key] = Checkpoint(logged.offset, encoded)
            folded.messages += [
                dead_letter(batch.partition, Rejected(logged.offset, result), logged.event.group)
                if isinstance(result, str)
                else message(result)
                for result in results
            ]
        return folded


def moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def later(milliseconds: int, seconds: float) -> int:
    return milliseconds + round(seconds * 1000)
