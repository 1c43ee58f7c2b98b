"""Notices a kill whose target is misspelled, since it would stop nothing and look as if it had."""

import difflib

from ..events.brakes import EVERY_GROUP, Kill
from ..log import Log
from ..log.scan import scan
from ..topics import OUTPUTS
from .tail import events

_RECENT_RECORDS = 5000


def doubt_about(log: Log, kill: Kill) -> str | None:
    """The kill holds all the same: its target may be yet to appear."""
    starts, ends = log.starts([OUTPUTS]), log.ends([OUTPUTS])
    recent = {at: max(starts[at], end - _RECENT_RECORDS // len(ends)) for at, end in ends.items()}
    reached = [
        event
        for _, _, event in events(list(scan(log, ends, recent)))
        if kill.group in (event.group, EVERY_GROUP)
    ]
    if not kill.target:
        where = "this log" if kill.group == EVERY_GROUP else f"the group {kill.group}"
        return None if reached else f"{where} has no recent run"
    seen = {name for event in reached if (name := getattr(event, kill.scope, None))}
    if kill.target in seen:
        return None
    guess = "".join(f"; did you mean {n}?" for n in difflib.get_close_matches(kill.target, seen, 1))
    return f"no recent event names the {kill.scope} {kill.target}{guess}"
