"""The kill switch. Agents read it straight from the log, so it works with the monitor down."""

import threading
from collections.abc import Iterable

from ..events.brakes import EVERY_GROUP, Kill, KillLifted
from ..fold import Logged
from ..log import Log
from ..settings import Settings
from ..signing import Keyring
from ..topics import KILLS
from .tail import Tail


class KillSwitch:
    """Safe across threads. Seeing an event twice changes nothing."""

    def __init__(self, settings: Settings) -> None:
        self._objection = Keyring(settings).objection
        self._tail = Tail(KILLS)
        self._reading = threading.Lock()
        self._changing = threading.Lock()
        self._seen: set[str] = set()
        self.in_force: dict[str, Kill] = {}
        """By id. Replaced whole, so that a reader needs no lock."""

    def see(self, records: Iterable[Logged]) -> None:
        with self._changing:
            kills = dict(self.in_force)
            for offset, _, event in records:
                if isinstance(event, Kill) and (name := event.id or f"#{offset}") not in self._seen:
                    self._seen.add(name)
                    kills[name] = event.model_copy(update={"id": name})
                elif isinstance(event, KillLifted) and not self._objection(event):
                    kills.pop(event.kill, None)
            self.in_force = kills

    def refresh(self, log: Log) -> None:
        with self._reading:
            self.see(self._tail.read(log))

    def stops(
        self, group: str, run: str, agents: Iterable[str] = (), tool: str | None = None
    ) -> Kill | None:
        if not self.in_force:
            return None
        here = {("run", run), ("tool", tool), *(("agent", agent) for agent in agents)}
        for kill in self.in_force.values():
            hits = kill.scope == "everything" or (kill.target and (kill.scope, kill.target) in here)
            if hits and kill.group in (group, EVERY_GROUP):
                return kill
        return None


def describe_kill(kill: Kill) -> str:
    what = "everything" if kill.scope == "everything" else f"the {kill.scope} {kill.target}"
    where = "" if kill.group == EVERY_GROUP else f" in {kill.group}"
    return f"{kill.by} killed {what}{where}" + (f": {kill.note}" if kill.note else "")
