"""The settings that a health decision depends on. They travel in the log, fully resolved."""

from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, model_validator

from ...detectors.limits import MAX_WINDOW
from ..events.base import Name, Share, Value

Scores = Annotated[int, Field(ge=1, le=1_000_000)]
_WINDOW_RULE = {"threshold", "window", "watch_at", "isolate_at", "peer_margin", "peer_min_scores"}


class HealthSettings(Value):
    detector: Name = "adaptive"
    """`adaptive`, `window`, `peer`, `none`, or one of your own. One for a whole group."""
    threshold: Share = 0.85
    window: Annotated[int, Field(ge=1, le=MAX_WINDOW)] = 10
    watch_at: Scores = 2
    isolate_at: Scores = 4
    probe_every: Scores = 3
    restore_after: Scores = 3
    probes_keep_rules: bool = True
    """A probe that breaks a rule fails, whatever its score."""
    peer_margin: Share = 0.15
    peer_min_scores: Scores = 5
    false_per_1000: Annotated[float, Field(gt=0, le=100)] = 1
    false_per_month: Annotated[float, Field(gt=0)] = 1
    options: dict[Name, float] = {}
    """For a detector of your own."""

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if self.isolate_at > self.window:
            raise ValueError(
                f"isolate_at={self.isolate_at} can never be reached in window={self.window}; "
                "lower isolate_at or widen the window"
            )
        return self

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        given = self.model_fields_set
        if "detector" not in given and (idle := given & _WINDOW_RULE):
            raise ValueError(
                f"{min(idle)} does nothing under the default detector, adaptive; "
                'set detector="window" too, or set false_per_1000'
            )
        return self


class Signal(Value):
    """The scale of one kind of score."""

    low: float = 0
    high: float = 1
    higher_is_better: bool = True

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high; to turn a scale, set higher_is_better=false")
        return self

    def share(self, value: float) -> float:
        """From 0, the worst, to 1, the best."""
        share = (value - self.low) / (self.high - self.low)
        return share if self.higher_is_better else 1 - share

    def objection(self, name: str, value: float) -> str | None:
        """Why the value cannot be a score. It is never clamped."""
        if self.low <= value <= self.high:
            return None
        return (
            f"{value:g} is off the scale of {name!r}, {self.low:g} to {self.high:g}; "
            f"declare the scale under [signals.{name}]"
        )


_HARMS = frozenset({"bias", "hallucination", "harmfulness", "maliciousness", "toxicity"})


class GroupHealth(Value):
    """Everything that decides one group."""

    health: HealthSettings = Field(default_factory=HealthSettings)
    agents: dict[Name, HealthSettings] = {}
    signals: dict[Name, Signal] = {}

    @cached_property
    def as_json(self) -> str:
        return self.model_dump_json()

    def of(self, agent: str) -> HealthSettings:
        return self.agents.get(agent, self.health)

    def signal(self, name: str) -> Signal:
        """Undeclared, it runs from 0 to 1, and higher is better unless it is named for a harm."""
        return self.signals.get(name) or Signal(higher_is_better=name.lower() not in _HARMS)
