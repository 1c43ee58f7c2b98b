"""From a decision's record to the events that tell of it."""

import hashlib
from typing import Any

from ...detectors.records import AGENT, CAUSES, STATES, Record
from ..events.base import Alert
from ..events.health import Override, Route
from .monitor import Monitor

_HEADLINES = {
    "NORMAL": "is healthy",
    "WATCH": "is being watched",
    "ISOLATED": "is isolated",
    "PROBING": "is on probation",
}
_DONE = {
    "isolate": "isolated it until it is restored by hand",
    "restore": "restored it",
    "pin": "pinned it in that state",
    "unpin": "unpinned it",
    "rebaseline": "accepted its present level as its new baseline",
}
_FIELDS = AGENT.names or ()


def reason(monitor: Monitor, decision: Record, override: Override | None = None) -> str:
    """One sentence, with its numbers."""
    seat, state = int(decision["seat"]), STATES[int(decision["state"])]
    headline = _HEADLINES[state]
    if state == "NORMAL" and STATES[decision["previous"]] in ("ISOLATED", "PROBING"):
        headline = "is restored"
    if override:
        note = f" ({override.note})" if override.note else ""
        why = f"{override.by} {_DONE[override.action]}{note}"
    elif CAUSES[decision["cause"]] == "new":
        why = "it has just sent its first score"
    else:
        why = monitor.detector.explain(decision, monitor.group.policies[seat])
        if (signal := monitor.signals[int(decision["channel"])]) != "score":
            headline += f" on {signal}"
    who = f"The judge {monitor.agents[seat]}" if decision["is_judge"] else monitor.agents[seat]
    return f"{who} {headline}: {why}."


def route(
    group: str,
    monitor: Monitor,
    decision: Record,
    offset: int,
    task: str | None = None,
    override: Override | None = None,
) -> Route:
    fields: dict[str, Any] = dict(zip(_FIELDS, decision.item(), strict=True))
    agent, state = monitor.agents[int(fields["seat"])], STATES[int(fields["state"])]
    return Route(
        id=event_id("route", group, agent, fields["revision"]),
        group=group,
        agent=agent,
        state=state,
        previous=STATES[int(fields["previous"])],
        revision=fields["revision"],
        epoch=fields["epoch"],
        cause=CAUSES[int(fields["cause"])],
        reason=reason(monitor, fields, override),
        detector=monitor.settings.health.detector,
        task=task,
        source_offset=offset,
        signal=None if override else monitor.signals[int(fields["channel"])],
        evidence=fields["evidence"],
        limit=fields["limit"],
        baseline=fields["baseline"],
        level=fields["level"],
        threshold=fields["threshold"],
        settled=fields["settled"] and state == "NORMAL",
        trial=fields["trial"],
        pinned=fields["pinned"],
    )


def alert(route: Route) -> Alert | None:
    """For an agent that left or re-entered service, and for a group that dropped as one."""
    if route.serving != (route.previous in ("NORMAL", "WATCH")):
        kind = "restored" if route.serving else "isolated"
        agent, message = route.agent, route.reason
    elif route.cause in ("shared_drop", "judge"):
        kind, agent, message = route.cause, None, route.reason
    else:
        return None
    return Alert(id=route.id, group=route.group, kind=kind, agent=agent, message=message)


def event_id(*parts: object) -> str:
    """The same for the same decision, however often it is made."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
