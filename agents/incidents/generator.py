"""Seeded incidents, each with its truth. Only the scorer may look at the truth."""

from random import Random
from typing import NamedTuple

from .briefs import runbooks_for
from .catalogue import (
    DEPENDENTS,
    HIGH_ERROR_RATE,
    PROCEDURES,
    SYMPTOMS,
    Kind,
    Severity,
    for_service,
)
from .forms import Classification, Findings, Form, Impact, Incident, Metric, Plan, Report, Runbook


class Truth(NamedTuple):
    """The right answer of each agent, A1 to A6."""

    classification: Classification
    findings: Findings
    runbook: Runbook
    impact: Impact
    plan: Plan
    report: Report

    def confirms(self, answer: Form) -> bool:
        return any(answer.agrees_with(right) for right in self)


def generate(seed: int, task: int) -> tuple[Incident, Truth]:
    """The cause is drawn first, and the evidence is made from it."""
    draw = Random(f"incident {seed} {task}")
    kind: Kind = draw.choice([*SYMPTOMS])
    service = draw.choice([*DEPENDENTS])
    cause, decoy = draw.sample(PROCEDURES[kind], 2)
    error_rate = round(draw.uniform(1, 13.5), 1)
    logs = [
        f"INFO {service} served {draw.randint(200, 9000)} requests",
        f"WARN {service} {decoy.signature} cleared by itself",
        f"ERROR {service} {cause.signature} on host-{draw.randint(1, 40)}",
    ]
    incident = Incident(
        alert=f"INC-{draw.randint(100_000, 999_999)}: {service} is failing its health checks",
        service=service,
        metrics=_metrics(draw, kind, error_rate),
        logs=tuple(draw.sample(logs, len(logs))),
    )

    high = error_rate >= HIGH_ERROR_RATE
    severities: tuple[Severity, ...] = ("P3", "P2", "P1")
    impact = Impact(
        affected_services=(service, *DEPENDENTS[service]),
        severity=severities[high + bool(DEPENDENTS[service])],
    )
    plan = Plan(
        safety_checks=for_service(cause.safety_checks, service),
        steps=for_service(cause.steps, service),
    )
    runbook = runbooks_for(kind)[cause.signature]
    abnormal = (SYMPTOMS[kind].metric, *(["error_rate_percent"] if high else []))
    return incident, Truth(
        Classification(kind=kind, confidence_percent=100),
        Findings(signature=cause.signature, abnormal_metrics=abnormal),
        runbook,
        impact,
        plan,
        Report(kind=kind, runbook=runbook.id, **dict(impact), **dict(plan)),
    )


def _metrics(draw: Random, kind: Kind, error_rate: float) -> tuple[Metric, ...]:
    metrics = [Metric(name="error_rate_percent", value=error_rate, limit=HIGH_ERROR_RATE)]
    for other, (name, limit) in SYMPTOMS.items():
        share = draw.uniform(1.1, 1.24) if other == kind else draw.uniform(0.1, 0.8)
        metrics.append(Metric(name=name, value=round(limit * share), limit=limit))
    return tuple(metrics)
