"""What is kept of the text that passes through agents, and for how long."""

from collections.abc import Callable
from typing import Any

from pydantic import ImportString

from ..events.base import Name, Value


class CaptureSettings(Value):
    payloads: bool = True
    """False keeps metadata only: no input, output, argument or result reaches the log."""
    redact: bool = True
    secret_keys: tuple[Name, ...] = ()
    """Names whose values are redacted, besides the built-in ones."""
    mask: ImportString[Callable[[Any], Any]] | None = None
    """A function, or `module:function`, from a payload as JSON data to what may be kept of it."""


class RetentionSettings(Value):
    pass
