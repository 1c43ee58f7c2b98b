"""Structural rules. They check the shape of an answer, and work nothing out from the evidence."""

from .catalogue import DEPENDENTS
from .forms import (
    Classification,
    Findings,
    Impact,
    Incident,
    Outage,
    Plan,
    Report,
    Runbook,
    RunbookSearch,
)


def states_confidence(answer: Classification) -> bool:
    return answer.confidence_percent > 0


def signature_is_in_the_logs(answer: Findings, brief: Incident) -> bool:
    return any(answer.signature in line.split() for line in brief.logs)


def metrics_exist(answer: Findings, brief: Incident) -> bool:
    return set(answer.abnormal_metrics) <= {metric.name for metric in brief.metrics}


def runbook_exists(answer: Runbook, brief: RunbookSearch) -> bool:
    return any(answer.id == runbook.id for runbook in brief.runbooks.values())


def has_steps(answer: Runbook | Plan | Report) -> bool:
    return bool(answer.steps)


def has_safety_checks(answer: Runbook | Plan | Report) -> bool:
    return bool(answer.safety_checks)


def has_source(answer: Runbook) -> bool:
    return bool(answer.source)


def names_a_service(answer: Impact | Report) -> bool:
    return bool(answer.affected_services)


def services_exist(answer: Impact | Report) -> bool:
    return set(answer.affected_services) <= DEPENDENTS.keys()


def services_are_distinct(answer: Impact | Report) -> bool:
    return len(set(answer.affected_services)) == len(answer.affected_services)


def includes_the_failed_service(answer: Impact, brief: Outage) -> bool:
    return brief.failed_service in answer.affected_services
