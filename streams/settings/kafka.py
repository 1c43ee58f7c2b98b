"""How to reach Kafka."""

from ..events.base import Value


class KafkaSettings(Value):
    pass
