"""Hurrying Kafka's cleaner, which otherwise keeps an erased record readable for up to a day."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ..errors import BadSettings
from ..topics import Message, Topic
from .base import Partition
from .kafka import KafkaLog

_LAG = "max.compaction.lag.ms"
_HURRIED = "1000"
_USUAL = "86400000"
_SET_ON_THE_TOPIC = 1


def compact_away(log: KafkaLog, erased: Mapping[Topic, Sequence[bytes]], seconds: float) -> bool:
    """Whether, in that time, the broker stopped serving the old values of these erased keys."""
    deadline = time.monotonic() + seconds
    with ExitStack() as undo:
        for topic in erased:
            name = log.address(Partition(topic, 0)).topic
            usual = log.ask(_swap_lag(log, name, _HURRIED))
            # An earlier call may have been killed before it could put the setting back.
            usual = _USUAL if usual == _HURRIED else usual
            undo.callback(_put_back, log, name, usual)
        while lingering := _lingering(log, erased):
            if time.monotonic() > deadline:
                return False
            # The cleaner leaves the newest segment alone, and only a write starts another.
            log.append(lingering)
            time.sleep(1)
    return True


def _put_back(log: KafkaLog, topic: str, lag: str | None) -> None:
    log.ask(_swap_lag(log, topic, lag))


def _lingering(log: KafkaLog, erased: Mapping[Topic, Sequence[bytes]]) -> list[Message]:
    """A tombstone for each key that still has a value."""
    return [
        Message(topic, key, None)
        for topic, keys in erased.items()
        for batch in log.find(topic, keys)
        for key, value in zip(batch.keys, batch.values, strict=True)
        if key and value is not None
    ]


async def _swap_lag(log: KafkaLog, topic: str, lag: str | None) -> str | None:
    """Returns the setting as it was. The request replaces all of a topic's own settings."""
    admin: Any = AIOKafkaAdminClient(**log.connection.options)
    try:
        await admin.start()
        (reply,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
        error, reason, _, _, entries = reply.resources[0]
        own = {name: value for name, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC}
        before = own.pop(_LAG, None)
        if not error:
            wanted = own | ({_LAG: lag} if lag else {})
            resource = ConfigResource(ConfigResourceType.TOPIC, topic, wanted)
            (reply,) = await admin.alter_configs([resource])
            error, reason, *_ = reply.resources[0]
        if error:
            raise BadSettings(
                f"the run is erased, but Kafka keeps it until it compacts {topic} ({reason}); "
                "to hurry that, erase it again as a user who may alter the topic's configuration"
            )
        return before
    finally:
        await admin.close()
