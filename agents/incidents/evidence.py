"""Each agent's answer as it follows from that agent's own brief, which may itself be wrong."""

from .catalogue import SYMPTOMS, Kind, for_service
from .forms import (
    Classification,
    Findings,
    Impact,
    Incident,
    Notes,
    Outage,
    Plan,
    Remedy,
    Report,
    Runbook,
    RunbookSearch,
)


def classify(incident: Incident) -> Classification:
    abnormal = extract(incident).abnormal_metrics
    kinds: list[Kind] = [kind for kind, (metric, _) in SYMPTOMS.items() if metric in abnormal]
    return Classification(kind=kinds[0], confidence_percent=95)


def extract(incident: Incident) -> Findings:
    [error] = (line for line in incident.logs if line.startswith("ERROR"))
    abnormal = (metric.name for metric in incident.metrics if metric.value >= metric.limit)
    return Findings(signature=error.split()[2], abnormal_metrics=tuple(abnormal))


def pick_runbook(search: RunbookSearch) -> Runbook:
    return search.runbooks.get(search.signature) or next(iter(search.runbooks.values()))


def assess(outage: Outage) -> Impact:
    signs = outage.error_rate_at_least_8_percent + bool(outage.dependents)
    return Impact(
        affected_services=(outage.failed_service, *outage.dependents),
        severity="P1" if signs == 2 else "P2" if signs else "P3",
    )


def plan(remedy: Remedy) -> Plan:
    return Plan(
        safety_checks=for_service(remedy.runbook.safety_checks, remedy.failed_service),
        steps=for_service(remedy.runbook.steps, remedy.failed_service),
    )


def report(notes: Notes) -> Report:
    return Report(kind=notes.kind, runbook=notes.runbook, **dict(notes.impact), **dict(notes.plan))
