"""Counts guard stops and rejected tool calls, and raises one alert a window for each kind."""

import hashlib
from typing import Literal

from pydantic import Field

from ..brakes.keyed import KeyedFold, later, moment
from ..events.base import Alert, Event, Value
from ..events.brakes import GuardStop, ToolRejected
from ..fold import Logged
from ..repeats import Seen
from ..settings.alerts import AlertSettings
from ..topics import GUARDS

_REMEMBERED = 128


class Window(Value):
    """It opens with its first event, so that two events in a row never fall in two windows."""

    closes: int
    count: int = 0
    alerted: bool = False


class Counts(Value):
    v: Literal[1] = 1
    windows: dict[str, Window] = {}
    seen: Seen = Field(default_factory=Seen)


class AlertCounter(KeyedFold[Counts]):
    name = "alert-counts"
    topic = GUARDS
    state_type = Counts

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings

    def step(self, state: Counts | None, logged: Logged) -> tuple[Counts | None, list[Event | str]]:
        event, now = logged.event, logged.appended
        assert isinstance(event, GuardStop | ToolRejected)
        kind = event.reason if isinstance(event, GuardStop) else event.type
        seen = state.seen.model_copy(deep=True) if state else Seen()
        # An approval request raises an alert of its own.
        if kind == "human_required" or not seen.is_new(event, _REMEMBERED):
            return state, []

        windows = {k: w for k, w in state.windows.items() if now < w.closes} if state else {}
        window = windows.get(kind) or Window(closes=later(now, self._settings.window_seconds))
        count = window.count + 1
        due = count >= self._settings.threshold
        windows[kind] = Window(closes=window.closes, count=count, alerted=due or window.alerted)
        alerts: list[Event | str] = []
        if due and not window.alerted:
            alerts.append(self._alert(event, kind, windows[kind], now))
        return Counts(windows=windows, seen=seen), alerts

    def _alert(self, event: GuardStop | ToolRejected, kind: str, window: Window, now: int) -> Alert:
        if isinstance(event, ToolRejected):
            fate = "was denied" if event.reason == "denied" else "got no approval in time"
            text = f"A call of {event.tool} in run {event.run} {fate}"
        else:
            fate = "was stopped" if event.enforced else "would have been stopped"
            text = f"Run {event.run} {fate}: {event.message[:1000]}"
        if window.count > 1:
            minutes = self._settings.window_seconds / 60
            text = f"{window.count} like this within {minutes:g} minutes. {text}"
        identity = repr((event.group, kind, window.closes)).encode()
        return Alert(
            group=event.group,
            id=hashlib.sha256(identity).hexdigest()[:24],
            time=moment(now),
            kind=kind,
            run=event.run,
            subject=event.tool,
            message=text,
        )
