"""Where alerts go."""

from ..events.base import Value


class AlertSettings(Value):
    pass
