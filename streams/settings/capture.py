"""What is kept of the text that passes through agents, and for how long."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, ImportString

from ..events.base import Name, Value


class CaptureSettings(Value):
    payloads: bool = True
    """False keeps metadata only: no input, output, argument or result reaches the log."""
    redact: bool = True
    secret_keys: tuple[Name, ...] = ()
    """Names whose values are redacted, besides the built-in ones."""
    mask: ImportString[Callable[[Any], Any]] | None = None
    """A function, or `module:function`, from a payload as JSON data to what may be kept of it."""


Days = Annotated[float, Field(ge=1, le=36_500)]


class RetentionSettings(Value):
    """Unset, everything is kept."""

    log_days: Days | None = None
    payload_days: Days | None = None
    store_days: Days | None = None

    @property
    def text_days(self) -> float | None:
        """A payload never outlives its event, without which it could not be found and erased."""
        return min(filter(None, (self.log_days, self.payload_days)), default=None)

    @property
    def is_set(self) -> bool:
        return bool(self.text_days or self.store_days)
