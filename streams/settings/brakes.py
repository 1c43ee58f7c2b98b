"""Limits on a run, and how its actions are approved."""

from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import Field, model_validator

from ..events.base import Name, Share, Value
from ..events.inbox import Seconds

Dollars = Annotated[float, Field(ge=0, le=1e9)]
Repeats = Annotated[int, Field(ge=2, le=1000)]

_STRICT = {
    "max_steps": 8,
    "cost_per_run": 2,
    "cost_per_day": 10,
    "resource_repeats": 3,
    "steps_without_progress": 4,
}


class Price(Value):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars


class GuardSettings(Value):
    preset: Literal["default", "strict"] = "default"
    max_steps: Annotated[int, Field(ge=1)] = 200
    """Calls of roles and of tools, together."""
    confidence_floor: Share = 0.7
    cost_per_run: Dollars | None = None
    cost_per_day: Dollars | None = None
    """One budget for all that lies under the place where it is set."""
    reserve_tokens: Annotated[int, Field(ge=1)] = 4096
    """The reply to reserve for, when a call sets no `max_tokens`."""
    prices: dict[Name, Price] = {}
    repeats: Repeats = 3
    longest_cycle: Annotated[int, Field(ge=1, le=32)] = 6
    resource_repeats: Repeats | None = None
    steps_without_progress: Repeats | None = None
    sample_share: Share = 0.1
    """Of medium-impact calls, the share that is queued for review."""

    @model_validator(mode="before")
    @classmethod
    def _preset_lies_below(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = cast(dict[str, Any], given)
        return _STRICT | fields if fields.get("preset") == "strict" else fields


class ApprovalSettings(Value):
    first_seconds: Seconds = 300
    second_seconds: Seconds = 600
    """From the first approval of a critical action."""
    use_seconds: Seconds = 3600
    """How long an approval stays good if no process is there to use it."""
    outcome_seconds: Seconds = 600
    """After this, an action that has started and not reported counts as unknown."""
    handover_seconds: Seconds = 7 * 86_400
    lease_seconds: Seconds = 15
    """How long a resumed run stays with a process that has gone silent."""
    monitor_seconds: Seconds = 10
    """How long to wait for the monitor's answer."""
    rollback_stale_days: Annotated[float, Field(gt=0)] = 30
    people_file: Path | None = None
    seal_key: Path | None = None
