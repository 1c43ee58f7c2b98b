"""What the brakes read and write."""

from typing import Literal

from .base import Count, Event, Name


class GuardStop(Event):
    """A guard or a stop condition ended a run, or in `observe` mode would have."""

    type: Literal["guard_stop"] = "guard_stop"
    run: Name
    reason: Name
    message: str
    step: Count | None = None
    role: Name | None = None
    tool: Name | None = None
    enforced: bool = True
