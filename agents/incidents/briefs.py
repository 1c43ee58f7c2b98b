"""What the workflow looks up for an agent before asking it."""

from .catalogue import DEPENDENTS, PROCEDURES, SEVERITY_TABLE, Kind
from .forms import Incident, Outage, Runbook


def runbooks_for(kind: Kind) -> dict[str, Runbook]:
    return {
        signature: Runbook(
            id=f"RB-{signature}", steps=steps, safety_checks=checks, source=f"runbooks/{kind}.md"
        )
        for signature, steps, checks in PROCEDURES[kind]
    }


def outage(incident: Incident) -> Outage:
    """Small models need the comparison done for them, and only the dependencies that matter."""
    [errors] = (metric for metric in incident.metrics if metric.name == "error_rate_percent")
    return Outage(
        alert=incident.alert,
        failed_service=incident.service,
        dependents=DEPENDENTS[incident.service],
        error_rate_at_least_8_percent=errors.value >= errors.limit,
        severity_table=SEVERITY_TABLE,
    )
