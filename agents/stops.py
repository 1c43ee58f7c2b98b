"""The ways in which a step can end through no fault of its agent."""

from typing import cast

from ..streams.errors import BadInput, LogUnavailable, SickbayError
from .models import PromptTooLong

# By name, so that a framework's pause is understood without importing the framework.
_FRAMEWORK_PAUSES = frozenset(
    {
        "langgraph.errors.GraphBubbleUp",
        "pydantic_ai.exceptions.ApprovalRequired",
        "pydantic_ai.exceptions.CallDeferred",
    }
)


class Interruption(SickbayError):
    """Leaves a step at once: there is no review, no takeover, and no mark against the agent."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        """The run's status, if this leaves the run."""
        self.message = message

    def __str__(self) -> str:
        return self.message


class RunStopped(Interruption):
    """A stop condition or a guard has ended the run."""


def interruption_in(error: BaseException) -> Interruption | None:
    """Also finds one that a task group or a framework has wrapped."""
    return next((each for each in _unwrap(error) if isinstance(each, Interruption)), None)


def is_pause(error: BaseException) -> bool:
    kinds = (kind for each in _unwrap(error) for kind in type(each).__mro__)
    return any(f"{kind.__module__}.{kind.__name__}" in _FRAMEWORK_PAUSES for kind in kinds)


def status_after(error: BaseException) -> str:
    if interruption := interruption_in(error):
        return interruption.reason
    if is_pause(error):
        return "suspended"
    return "failed" if isinstance(error, Exception) else "cancelled"


def is_agents_fault(error: BaseException, caller_errors: tuple[type[Exception], ...] = ()) -> bool:
    """Not cancellation, an interruption, a framework's pause or the caller's own mistake."""
    if not isinstance(error, Exception) or is_pause(error):
        return False
    excused = (Interruption, BadInput, LogUnavailable, PromptTooLong, *caller_errors)
    return not any(isinstance(each, excused) for each in _unwrap(error))


def _unwrap(error: BaseException) -> list[BaseException]:
    found = [error]
    for each in found:
        inner = [each.__cause__] if each.__cause__ else []
        if isinstance(each, BaseExceptionGroup):
            inner += cast(BaseExceptionGroup[BaseException], each).exceptions
        found += [one for one in inner if one not in found]
    return found
