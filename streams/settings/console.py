"""Where the console listens, and who may use it."""

from ..events.base import Value


class ConsoleSettings(Value):
    pass
