"""The cases as this process works them out for itself.

Any agent can write to the monitor's output, and on Kafka to its changelog too. What nobody can
change is the order and the time of the inbox's records, so whoever acts on a case folds those.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from ..client import Client
from ..events.base import Event
from ..events.inbox import CaseEcho, CaseState, CaseTick, RollbackRequested
from ..fold import Logged
from ..signing import Keyring
from ..topics import INBOX, message
from .cases import Case, evolve
from .tail import Tail, ask


class Ledger:
    """Safe across threads. `refresh` and `write` raise `LogUnavailable`."""

    def __init__(self, client: Client, on_refusal: Callable[[str], None] | None = None) -> None:
        self._on_refusal = on_refusal
        self._client = client
        self._patience = client.settings.approvals.monitor_seconds
        self._objection = Keyring(client.settings).objection
        self._lock = threading.RLock()
        self._tail = Tail(INBOX)
        self._cases: dict[str, Case] = {}
        # Signatures are slow to check, so a case is folded only when somebody asks for it.
        self._unfolded = defaultdict[str, list[Logged]](list)
        self._open: set[str] = set()
        self._rollbacks: set[str] = set()
        self._ticked: dict[str, float] = {}

    def refresh(self) -> None:
        with self._lock:
            for logged in self._tail.read(self._client.log):
                self._unfolded[logged.event.key].append(logged)
                if isinstance(logged.event, RollbackRequested):
                    self._rollbacks.add(logged.event.key)

    def write(self, *events: Event) -> None:
        """On return, the cases show what became of the events."""
        self._client.log.append([message(event) for event in events])
        self.refresh()

    def get(self, case_id: str) -> Case | None:
        with self._lock:
            case = self._cases.get(case_id)
            for logged in self._unfolded.pop(case_id, ()):
                case, refusal = evolve(case, logged, self._objection)
                if refusal and self._on_refusal:
                    self._on_refusal(refusal)
            if case:
                self._cases[case_id] = case
                (self._open.add if case.is_open else self._open.discard)(case_id)
            return case

    def all(self, prefix: str = "") -> list[Case]:
        with self._lock:
            ids = {*self._cases, *self._unfolded}
            return self._oldest_first(each for each in ids if each.startswith(prefix))

    def open(self) -> list[Case]:
        with self._lock:
            cases = self._oldest_first({*self._open, *self._unfolded})
            return [case for case in cases if case.is_open]

    def rollbacks_to_run(self) -> list[Case]:
        with self._lock:
            cases = filter(None, map(self.get, self._rollbacks))
            due = [case for case in cases if (case.kind, case.state) == ("rollback", "approved")]
            self._rollbacks = {case.id for case in due}
            return sorted(due, key=lambda case: case.opened)

    def monitors_view(self, case: Case) -> CaseState | None:
        """The case's state as the monitor has it. Raises `MonitorDown`."""
        question = CaseTick(group=case.request.group, case_id=case.id)
        reply = ask(self._client.log, question, self._patience)
        return reply.state if isinstance(reply, CaseEcho) else None

    def tick(self, cases: Iterable[Case]) -> None:
        """Shows the time to the cases that look overdue. The log's clock decides if they are."""
        now = time.time() * 1000
        with self._lock:
            # A clock that runs ahead of the log's must not flood it.
            self._ticked = {key: at for key, at in self._ticked.items() if now - at < 1000}
            overdue = [c for c in cases if c.deadline and c.deadline <= now]
            overdue = [case for case in overdue if case.id not in self._ticked]
            self._ticked |= {case.id: now for case in overdue}
            if overdue:
                self.write(*(CaseTick(group=c.request.group, case_id=c.id) for c in overdue))

    def _oldest_first(self, ids: Iterable[str]) -> list[Case]:
        return sorted(filter(None, map(self.get, ids)), key=lambda case: (case.opened, case.id))
