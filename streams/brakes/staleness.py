"""Alerts on rollback code that nobody has exercised, since untried code fails when it is needed."""

import hashlib
import json
from typing import Literal

from ..events.base import Alert, Event, Value
from ..events.brakes import RollbackSeen
from ..fold import Logged
from ..topics import ROLLBACKS
from .keyed import KeyedFold, later, moment

_DAY_SECONDS = 86_400
_MAX_TOOLS = 1000


class Watched(Value):
    group: str
    tool: str
    stale_days: float
    exercised: int
    """Or first registered."""
    alerted: int = 0
    """An alert comes again only after another `stale_days`."""


class Watchlist(Value):
    v: Literal[1] = 1
    tools: dict[str, Watched] = {}


class StalenessProcessor(KeyedFold[Watchlist]):
    name = "rollbacks"
    topic = ROLLBACKS
    state_type = Watchlist

    def key(self, event: Event) -> str:
        return "watchlist"

    def step(
        self, state: Watchlist | None, logged: Logged
    ) -> tuple[Watchlist | None, list[Event | str]]:
        event, now = logged.event, logged.appended
        tools = dict((state or Watchlist()).tools)
        if isinstance(event, RollbackSeen):
            key = json.dumps([event.group, event.tool])
            known = None if event.exercised else tools.get(key)
            if key not in tools and len(tools) >= _MAX_TOOLS:
                return state, [f"the rollback code of at most {_MAX_TOOLS} tools is watched"]
            tools[key] = Watched(
                group=event.group,
                tool=event.tool,
                stale_days=event.stale_days,
                exercised=known.exercised if known else now,
                alerted=known.alerted if known else 0,
            )
        alerts: list[Event | str] = []
        for key, tool in tools.items():
            if now >= later(max(tool.exercised, tool.alerted), tool.stale_days * _DAY_SECONDS):
                tools[key] = tool.model_copy(update={"alerted": now})
                alerts.append(_alert(key, tool, now))
        return Watchlist(tools=tools), alerts


def _alert(key: str, watched: Watched, now: int) -> Alert:
    days = (now - watched.exercised) // (_DAY_SECONDS * 1000)
    return Alert(
        group=watched.group,
        id=f"stale:{hashlib.sha256(key.encode()).hexdigest()[:16]}:{now}",
        time=moment(now),
        kind="rollback_stale",
        subject=watched.tool,
        message=(
            f"The rollback code of {watched.tool} has not been exercised for {days} days; "
            "try it with `sickbay rollback RUN --dry-run`"
        ),
    )
