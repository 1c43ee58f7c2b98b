"""Which process holds each suspended run. Every process folds this alike, so they all agree."""

from dataclasses import dataclass, replace

from ..events.resumes import JournalEvent, RunHeld, RunReleased
from ..fold import Logged
from .keyed import later


@dataclass(frozen=True)
class Hold:
    group: str
    run: str
    call: str
    journal: str
    workflow: str
    turn: int
    holder: str
    until: int
    """When the holder's lease lapses, by the log's clock."""
    pages: tuple[str, ...] = ()
    waits_for: str | None = None


class Holds:
    """Only unfinished runs are kept, and the ids of the others, which a copy cannot bring back."""

    def __init__(self) -> None:
        self.unfinished: dict[tuple[str, str, str], Hold] = {}
        """By group, run and call."""
        self._finished: set[str] = set()

    def see(self, logged: Logged) -> None:
        event, now = logged.event, logged.appended
        assert isinstance(event, JournalEvent)
        key = event.group, event.run, event.call
        hold = self.unfinished.get(key)
        if isinstance(event, RunHeld):
            is_new = hold is None and event.journal not in self._finished
            if is_new and event.turn == 0 and event.page:
                hold = Hold(*key, event.journal, event.workflow, 0, event.holder, now)
            if hold and (_is_holder(hold, event) or _may_take(hold, event, now)):
                self.unfinished[key] = _held(hold, event, now)
        elif isinstance(event, RunReleased) and hold and _is_holder(hold, event):
            if event.waits_for:
                self.unfinished[key] = replace(hold, waits_for=event.waits_for)
            else:
                self._finished.add(self.unfinished.pop(key).journal)


def _is_holder(hold: Hold, event: JournalEvent) -> bool:
    same = (hold.journal, hold.turn, hold.holder) == (event.journal, event.turn, event.holder)
    return same and not hold.waits_for


def _may_take(hold: Hold, event: RunHeld, now: int) -> bool:
    is_next = event.journal == hold.journal and event.turn == hold.turn + 1
    return is_next and (hold.waits_for is not None or now >= hold.until)


def _held(hold: Hold, event: RunHeld, now: int) -> Hold:
    pages = (*hold.pages, event.page) if event.page and event.page not in hold.pages else hold.pages
    until = later(now, event.seconds)
    return replace(
        hold, turn=event.turn, holder=event.holder, until=until, pages=pages, waits_for=None
    )
