"""Creates the topics that are missing, and refuses those that would lose or reorder events."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any

from aiokafka import errors
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ..errors import BadSettings
from ..settings.kafka import KafkaSettings
from ..topics import Topic

MAX_RECORD_BYTES = 16 * 2**20
"""Room for the state of a large group. Events stay far below it."""


def topic_name(kafka: KafkaSettings, topic: Topic) -> str:
    return f"{kafka.prefix}.{topic.name}"


async def declare(
    admin: Any, kafka: KafkaSettings, topics: Collection[Topic], config: Mapping[str, object]
) -> dict[Topic, int]:
    """Returns how many partitions each topic has, which may not be what the settings ask for."""
    named = {topic_name(kafka, topic): topic for topic in topics}
    # Asking by name would make a broker with auto-creation create them wrongly.
    existing = set(await admin.list_topics())
    if missing := {name: topic for name, topic in named.items() if name not in existing}:
        await _create(admin, kafka, missing, config)
        while not set(await admin.list_topics()).issuperset(missing):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    described = await admin.describe_topics(list(named))
    counts = {named[found["topic"]]: len(found["partitions"]) for found in described}
    for name, topic in named.items():
        if topic.ordered and counts[topic] > 1:
            raise BadSettings(f"the topic {name} must have one partition; create it again")
    await _verify(admin, {name: topic for name, topic in named.items() if name in existing})
    return counts


def _required(topic: Topic) -> dict[str, str]:
    return {
        "cleanup.policy": "compact" if topic.compacted else "delete",
        "message.timestamp.type": "LogAppendTime",
        "retention.ms": "-1",
        "retention.bytes": "-1",
    }


def _advised(topic: Topic, replicas: int) -> dict[str, object]:
    config: dict[str, object] = {
        "max.message.bytes": MAX_RECORD_BYTES,
        "min.insync.replicas": 2 if replicas > 2 else 1,
    }
    if topic.compacted:
        # Kafka never compacts the segment that it is writing, so segments are kept short.
        config |= {"segment.bytes": 2 * MAX_RECORD_BYTES, "max.compaction.lag.ms": 86_400_000}
    if topic.compacted and topic.ordered:
        # Time for the workers to see a stale route beside the one that it must not replace.
        config["min.compaction.lag.ms"] = 43_200_000
    return config


async def _create(
    admin: Any, kafka: KafkaSettings, missing: dict[str, Topic], config: Mapping[str, object]
) -> None:
    replicas = kafka.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
    wanted = [
        NewTopic(
            name,
            1 if topic.ordered else kafka.partitions,
            replicas,
            topic_configs={
                setting: str(value)
                for setting, value in {
                    **_required(topic),
                    **_advised(topic, replicas),
                    **config,
                }.items()
            },
        )
        for name, topic in missing.items()
    ]
    for name, code, reason in (await admin.create_topics(wanted)).topic_errors:
        if code and code != errors.TopicAlreadyExistsError.errno:
            raise BadSettings(
                f"Kafka would not create the topic {name} ({reason}); "
                "check the [kafka] settings, or create it as docs/kafka.md says"
            )


async def _verify(admin: Any, topics: dict[str, Topic]) -> None:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics]
    for response in await admin.describe_configs(resources):
        # A client that may not read a topic's configuration gets no entries for it.
        for *_, name, entries in response.resources:
            required = _required(topics[name])
            for setting, value, *_ in entries:
                if value != required.get(setting, value):
                    raise BadSettings(
                        f"the topic {name} has {setting}={value}; set it to {required[setting]} "
                        "with kafka-configs.sh, or choose another kafka.prefix"
                    )
