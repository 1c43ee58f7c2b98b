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
        self._rollbacks: set[str] = set()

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
            return case

    def all(self, prefix: str = "") -> list[Case]:
        with self._lock:
            ids = [each for each in {*self._cases, *self._unfolded} if each.startswith(prefix)]
            return sorted(filter(None, map(self.get, ids)), key=lambda case: (case.opened, case.id))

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
        overdue = [case for case in cases if case.deadline is not None and case.deadline <= now]
        if overdue:
            self.write(*(CaseTick(group=case.request.group, case_id=case.id) for case in overdue))
