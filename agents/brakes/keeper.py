"""Takes, keeps and releases suspended runs for this process."""

import threading
import time
import uuid
from contextlib import suppress
from typing import NamedTuple

from ...streams.brakes.holds import Hold, Holds
from ...streams.brakes.tail import Tail
from ...streams.brakes.vault import Vault
from ...streams.client import Client
from ...streams.errors import LogUnavailable
from ...streams.events.resumes import RunHeld, RunReleased
from ...streams.topics import RESUMES, Message, message


class Tenure(NamedTuple):
    """One process's turn with one run."""

    group: str
    run: str
    call: str
    journal: str
    workflow: str
    turn: int
    holder: str

    @classmethod
    def first(cls, group: str, run: str, call: str, workflow: str) -> "Tenure":
        name = uuid.uuid4().hex
        return cls(group, run, call, name, workflow, 0, name)

    @classmethod
    def after(cls, hold: Hold) -> "Tenure":
        run = hold.group, hold.run, hold.call, hold.journal, hold.workflow
        return cls(*run, hold.turn + 1, uuid.uuid4().hex)


class Keeper:
    """Safe across threads. Whatever touches the log blocks, and may raise `LogUnavailable`."""

    def __init__(self, client: Client, vault: Vault) -> None:
        self._client = client
        self._vault = vault
        self._seconds = client.settings.approvals.lease_seconds
        self._lock = threading.Lock()
        self._tail = Tail(RESUMES)
        self._holds = Holds()
        self._renewed: dict[Tenure, float] = {}
        self.has_looked = False
        """Whether the log has been read once, or found to be down."""

    def refresh(self) -> None:
        with self._lock:
            self._read()

    def look(self) -> None:
        """Waits for as long as the log takes to read, but only once for a log that is down."""
        with self._lock, suppress(LogUnavailable):
            if not self.has_looked:
                self._read()

    def unfinished(self) -> list[Hold]:
        return list(self._holds.unfinished.values())

    def find(self, tenure: Tenure) -> Hold | None:
        """The unfinished run with the same id and input, as of the last refresh."""
        return self._holds.unfinished.get((tenure.group, tenure.run, tenure.call))

    def take(self, tenure: Tenure) -> Hold | None:
        return self._hold(tenure, None, [])

    def add_page(self, tenure: Tenure, page: bytes) -> bool:
        name = uuid.uuid4().hex[:16]
        sealed = self._vault.seal(tenure.run, _page_name(tenure.journal, name), page)
        hold = self._hold(tenure, name, sealed)
        return hold is not None and name in hold.pages

    def read_pages(self, hold: Hold) -> list[bytes]:
        names = [_page_name(hold.journal, page) for page in hold.pages]
        return self._vault.open(self._client.log, hold.run, *names)

    def release(self, tenure: Tenure, waits_for: str | None) -> bool:
        """Whether the run was still ours."""
        is_ours = self._hold(tenure, None, []) is not None
        self.stop_renewing(tenure)
        if is_ours:
            fields = tenure._asdict()
            del fields["workflow"]
            self._client.log.append([message(RunReleased(**fields, waits_for=waits_for))])
            self.refresh()
        return is_ours

    def renew(self) -> None:
        for tenure, renewed in list(self._renewed.items()):
            if time.monotonic() > renewed + self._seconds / 3:
                self._client.log.append([self._held(tenure, None)])
                if tenure in self._renewed:
                    self._renewed[tenure] = time.monotonic()

    def stop_renewing(self, tenure: Tenure) -> None:
        self._renewed.pop(tenure, None)

    def _read(self) -> None:
        try:
            for logged in self._tail.read(self._client.log):
                self._holds.see(logged)
        finally:
            self.has_looked = True

    def _hold(self, tenure: Tenure, page: str | None, sealed: list[Message]) -> Hold | None:
        # Two appends, so that no record ever names a page that is not there.
        if sealed:
            self._client.log.append(sealed)
        self._client.log.append([self._held(tenure, page)])
        self.refresh()
        hold = self.find(tenure)
        if hold and hold.holder == tenure.holder and not hold.waits_for:
            self._renewed[tenure] = time.monotonic()
            return hold
        self.stop_renewing(tenure)
        return None

    def _held(self, tenure: Tenure, page: str | None) -> Message:
        return message(RunHeld(**tenure._asdict(), seconds=self._seconds, page=page))


def _page_name(journal: str, page: str) -> str:
    return f"journal/{journal}/{page}"
