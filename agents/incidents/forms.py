"""What each agent is given, and what it answers."""

from typing import Annotated, Self

from pydantic import BaseModel, Field

from .catalogue import Kind, Severity

PLACEHOLDER = "[unavailable]"
"""Stands in a brief for evidence that is missing."""

# The bounds reach the model's grammar, and stop a small model from rambling.
Text = Annotated[str, Field(max_length=60)]
Lines = Annotated[tuple[Text, ...], Field(max_length=6)]


class Form(BaseModel, frozen=True):
    def agrees_with(self, other: "Form") -> bool:
        """The same answer, whatever its confidence and the order of anything but its steps."""
        return type(self) is type(other) and self._substance() == other._substance()

    def without(self, *fields: str) -> Self:
        """A copy with these lists or texts left empty."""
        return self.model_copy(update={field: getattr(self, field)[:0] for field in fields})

    def _substance(self) -> dict[str, object]:
        unordered = ("abnormal_metrics", "affected_services", "safety_checks")
        return {
            name: sorted(value) if name in unordered else value
            for name, value in vars(self).items()
            if name != "confidence_percent"
        }


class Metric(Form, frozen=True):
    name: str
    value: float
    limit: float


class Incident(Form, frozen=True):
    """A task's input, and all that A1 and A2 see."""

    alert: str
    service: str
    metrics: tuple[Metric, ...]
    logs: tuple[str, ...]


class Classification(Form, frozen=True):
    kind: Kind
    confidence_percent: Annotated[int, Field(ge=0, le=100)]


class Findings(Form, frozen=True):
    signature: Text
    abnormal_metrics: Lines


class Runbook(Form, frozen=True):
    id: Text
    steps: Lines
    safety_checks: Lines
    source: Text


class RunbookSearch(Form, frozen=True):
    alert: str
    signature: str
    runbooks: dict[str, Runbook]
    """By the signature that each is for."""


class Outage(Form, frozen=True):
    alert: str
    failed_service: str
    dependents: tuple[str, ...]
    error_rate_at_least_8_percent: bool
    severity_table: dict[Severity, str]


class Impact(Form, frozen=True):
    affected_services: Lines
    severity: Severity


class Remedy(Form, frozen=True):
    alert: str
    failed_service: str
    runbook: Runbook


class Plan(Form, frozen=True):
    safety_checks: Lines
    steps: Lines


class Notes(Form, frozen=True):
    alert: str
    kind: Kind
    impact: Impact
    runbook: str
    plan: Plan


class Report(Form, frozen=True):
    kind: Kind
    severity: Severity
    affected_services: Lines
    runbook: Text
    safety_checks: Lines
    steps: Lines
