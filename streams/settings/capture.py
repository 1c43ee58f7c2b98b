"""What is kept of the text that passes through agents, and for how long."""

from ..events.base import Value


class CaptureSettings(Value):
    pass


class RetentionSettings(Value):
    pass
