"""The six jobs: what each agent is told, and how its answer is checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import evidence, forms, rules
from .forms import Form

Brief = TypeVar("Brief", bound=Form)
Answer = TypeVar("Answer", bound=Form)


@dataclass(frozen=True)
class Job(Generic[Brief, Answer]):
    name: str
    title: str
    brief: type[Brief]
    answer: type[Answer]
    instructions: Mapping[str, str]
    """A sentence for each field of the answer."""
    question: str
    """For the judge."""
    structural_rules: Sequence[Callable[..., bool]]
    work_out: Callable[[Brief], Answer]

    def follows_from_the_evidence(self, answer: Answer, brief: Brief) -> bool:
        """The evidence-consistency rule."""
        return answer.agrees_with(self.work_out(brief))


A1 = Job(
    "A1",
    "classify",
    forms.Incident,
    forms.Classification,
    {
        "kind": "Classify the incident by the metric that has reached its limit.",
        "confidence_percent": "Say how sure you are, from 0 to 100.",
    },
    "Does the kind of incident match the metric that has reached its limit?",
    [rules.states_confidence],
    evidence.classify,
)
A2 = Job(
    "A2",
    "extract evidence",
    forms.Incident,
    forms.Findings,
    {
        "signature": "Give the one-word error signature on the ERROR line of the logs.",
        "abnormal_metrics": "Name each metric whose value is at or above its limit.",
    },
    "Is this the signature on the ERROR line, with just the metrics at or above their limits?",
    [rules.signature_is_in_the_logs, rules.metrics_exist],
    evidence.extract,
)
A3 = Job(
    "A3",
    "pick the runbook",
    forms.RunbookSearch,
    forms.Runbook,
    {
        "id": "Pick the runbook for the signature, and give its id.",
        "steps": "List its steps, word for word and in order.",
        "safety_checks": "List its safety checks, word for word.",
        "source": "Give its source.",
    },
    "Is this the runbook for the signature, with all its steps and safety checks, and its source?",
    [rules.runbook_exists, rules.has_steps, rules.has_safety_checks, rules.has_source],
    evidence.pick_runbook,
)
A4 = Job(
    "A4",
    "assess impact",
    forms.Outage,
    forms.Impact,
    {
        "affected_services": "Name the failed service and each of its dependents.",
        "severity": "Read the severity from the table.",
    },
    "Are these the failed service and its dependents, with the severity that the table gives?",
    [
        rules.names_a_service,
        rules.services_exist,
        rules.services_are_distinct,
        rules.includes_the_failed_service,
    ],
    evidence.assess,
)
A5 = Job(
    "A5",
    "plan the repair",
    forms.Remedy,
    forms.Plan,
    {
        "safety_checks": "List the runbook's safety checks, with the failed service for SERVICE.",
        "steps": "List the runbook's steps in order, with the failed service for SERVICE.",
    },
    "Does the plan hold every safety check and step of the runbook, for the failed service?",
    [rules.has_steps, rules.has_safety_checks],
    evidence.plan,
)
A6 = Job(
    "A6",
    "write the report",
    forms.Notes,
    forms.Report,
    {
        "kind": "Write the final report from the notes. Give the kind of incident.",
        "severity": "Give its severity.",
        "affected_services": "List the affected services.",
        "runbook": "Name the runbook.",
        "safety_checks": "List the plan's safety checks, word for word.",
        "steps": "List the plan's steps, word for word and in order.",
    },
    "Does the report hold everything in the notes but the alert, unchanged?",
    [rules.names_a_service, rules.services_exist, rules.has_steps, rules.has_safety_checks],
    evidence.report,
)

JOBS: tuple[Job[Any, Any], ...] = (A1, A2, A3, A4, A5, A6)
