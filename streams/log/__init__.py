"""The log: Kafka when a URL is set, else a SQLite file that local processes share."""

from ..settings import Settings
from .base import Batch, Log, Partition, Positions, Reader

__all__ = ["Batch", "Log", "Partition", "Positions", "Reader", "open_log"]


def open_log(settings: Settings) -> Log:
    """Connects, and creates what is missing. Raises `LogUnavailable` within seconds."""
    if settings.url:
        from .kafka import KafkaLog

        return KafkaLog(settings)
    from .sqlite import SqliteLog

    return SqliteLog(settings)
