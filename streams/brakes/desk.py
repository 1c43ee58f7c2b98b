"""What a person can see and do. The commands and the console are both thin layers over this."""

import time
import uuid
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from ..client import Client
from ..errors import BadInput, describe
from ..events.base import Signed
from ..events.brakes import EVERY_GROUP, Kill, KillLifted, KillScope, Sampled, SampleReviewed
from ..events.inbox import (
    ApprovalRequested,
    Choice,
    HandedOver,
    Resolution,
    RollbackRequested,
    Verdict,
    Vote,
)
from ..events.runs import ToolCall
from ..payloads import cleaned, read_payloads
from ..signing import Keyring
from ..topics import OUTPUTS, message
from .actions import answer_name, canonical, effect_name, read_answer, read_arguments
from .cases import Case, why_not
from .kills import KillSwitch
from .ledger import Ledger
from .people import People, Person
from .samples import SampleQueue
from .tail import MonitorDown, events
from .targets import doubt_about
from .vault import Vault, sealed_among

SignedT = TypeVar("SignedT", bound=Signed)

_UNDECIDED = (None, "pending", "unknown")
_MAY_ROLL_BACK_AGAIN = ("failed", "expired", "retried", "cancelled")


class Desk:
    """Safe across threads, and cheapest when kept. Each call first catches up with the log.

    The caller authenticates a person, with `people`. The desk checks their rights and signs.
    Wherever an id is taken, its first few characters will do.
    """

    def __init__(self, client: Client) -> None:
        settings = self._settings = client.settings
        self.people = People(settings)
        self._client = client
        self._keyring = Keyring(settings)
        self._vault = Vault(settings)
        self._ledger = Ledger(client)
        self._samples = SampleQueue(settings)
        self._switch = KillSwitch(settings)

    def cases(self, *, only_open: bool = False) -> list[Case]:
        """Oldest first. The inbox is those with `needs_person`."""
        self._ledger.refresh()
        self._ledger.tick(self._ledger.open())
        return self._ledger.open() if only_open else self._ledger.all()

    def case(self, case_id: str) -> Case:
        self._ledger.refresh()
        exact = self._ledger.get(case_id)
        found = [exact] if exact else self._ledger.all(case_id.strip().lower())
        case_id = _only([case.id for case in found], case_id, "case", "sickbay approvals --all")
        self._ledger.tick(found)
        return self._ledger.get(case_id) or found[0]

    def arguments(self, case: Case) -> dict[str, Any] | None:
        """Of an approval's action, checked against its digest, with secrets redacted.

        Raises `Unreadable` if the action cannot be shown, and then it cannot be approved either.
        """
        arguments = self._whole_arguments(case)
        return None if arguments is None else cleaned(arguments, self._settings.capture)

    def exact_arguments(self, person: Person, case: Case) -> dict[str, Any] | None:
        """With nothing redacted, since what looks like a secret may be the part that does harm."""
        person.require("approve")
        return self._whole_arguments(case)

    def approve(self, person: Person, case_id: str, note: str | None = None) -> Case:
        return self._vote(person, case_id, note, approve=True)

    def reject(self, person: Person, case_id: str, note: str | None = None) -> Case:
        return self._vote(person, case_id, note, approve=False)

    def resolve(
        self,
        person: Person,
        case_id: str,
        choice: Choice,
        answer: object = None,
        note: str | None = None,
    ) -> Case:
        """Settles a hand-over or an unknown outcome. `answer` is JSON data: the step's result."""
        person.require("operate")
        case, digest = self.case(case_id), None
        if (
            choice == "retry"
            and isinstance(case.request, HandedOver)
            and not case.request.resumable
        ):
            raise BadInput(f"run {case.request.run} was no workflow, so it cannot be retried here")
        if choice == "answer":
            data = canonical(answer)
            digest = self._vault.digest(data)
            self._client.log.append(self._vault.seal(case.request.run, answer_name(digest), data))
        return self._decide(case, Resolution, person, note=note, choice=choice, answer=digest)

    def warning(self, case: Case) -> str | None:
        """Why what was just decided will not take effect yet, if it will not."""
        try:
            theirs = self._ledger.monitors_view(case)
        except MonitorDown as error:
            return str(error)
        if theirs in (case.state, self.case(case.id).state) or theirs not in _UNDECIDED:
            return None
        key = self._keyring.public_key
        return f"the monitor does not trust this machine; add {key} to its trusted_keys"

    def answer(self, case: Case) -> Any:
        """What a person answered, whole."""
        return read_answer(self._client.log, self._vault, case)

    def samples(self) -> list[Sampled]:
        return self._samples.waiting(self._client.log)

    def sample(self, call: str) -> Sampled:
        found = [sample for sample in self.samples() if sample.call.startswith(call.strip())]
        _only([sample.call for sample in found], call, "sampled call", "sickbay samples")
        return found[0]

    def call_details(self, run: str, call: str) -> dict[str, Any]:
        """A tool call's `arguments` and `result` or `error`, as far as the audit trail has them."""
        calls = [each for each in self._tool_calls(run) if each.call == call]
        refs = {name: ref for each in calls for name, ref in (each.payloads or {}).items()}
        found = read_payloads(self._client.log, refs.values())
        return {name: found[ref.digest] for name, ref in refs.items() if ref.digest in found}

    def review(
        self,
        person: Person,
        call: str,
        verdict: Literal["accepted", "flagged"],
        note: str | None = None,
    ) -> SampleReviewed:
        person.require("operate")
        about = self.sample(call).model_dump(include={"group", "run", "call", "tool"})
        return self._publish(SampleReviewed, person, **about, verdict=verdict, note=note)

    def kills(self) -> list[Kill]:
        """Those in force."""
        self._switch.refresh(self._client.log)
        return list(self._switch.in_force.values())

    def kill(
        self,
        person: Person,
        scope: KillScope,
        target: str | None = None,
        group: str | None = None,
        note: str | None = None,
    ) -> Kill:
        person.require("operate")
        if (scope == "everything") == bool(target):
            raise BadInput("name a run, an agent or a tool, or kill everything and name none")
        fields = {"id": uuid.uuid4().hex[:16], "scope": scope, "target": target, "note": note}
        return self._publish(Kill, person, group=group or EVERY_GROUP, **fields)

    def doubt_about(self, kill: Kill) -> str | None:
        """Why a kill may have missed what it was meant for."""
        return doubt_about(self._client.log, kill)

    def lift(self, person: Person, kill_id: str) -> Kill:
        person.require("operate")
        found = [kill for kill in self.kills() if (kill.id or "").startswith(kill_id.strip())]
        name = _only([kill.id or "" for kill in found], kill_id, "kill", "sickbay kill list")
        self._publish(KillLifted, person, group=found[0].group, kill=name)
        return found[0]

    def reversible(self, run: str) -> list[ToolCall]:
        """The run's finished calls that have rollback code, oldest first."""
        done = {c.call: c for c in self._tool_calls(run) if c.status == "succeeded"}
        names = {effect_name(c.tool, c.call): c for c in done.values() if c.impact != "low"}
        return [names[name] for name in sealed_among(self._client.log, run, names)]

    def roll_back(self, person: Person, run: str, call: str = "", *, dry_run: bool = False) -> Case:
        """Asks any process that has the tool to undo a call, which is done at most once."""
        person.require("operate")
        found = [each for each in self.reversible(run) if each.call.startswith(call.strip())]
        if len(found) != 1:
            listed = ", ".join(f"{each.call} ({each.tool})" for each in found)
            several = f"run {run} has several actions; choose one with --call: {listed}"
            raise BadInput(several if found else f"run {run} has no such action with rollback code")
        about = found[0].model_dump(include={"group", "run", "call", "tool"})
        case_id = f"dry-{uuid.uuid4().hex[:12]}" if dry_run else self._undo_id(found[0].call)
        timing = self._settings.approvals.model_dump(include={"use_seconds", "outcome_seconds"})
        self._publish(
            RollbackRequested, person, case_id=case_id, dry_run=dry_run, **about, **timing
        )
        return self.case(case_id)

    def wait(self, case_id: str, timeout: float) -> Case:
        """The case once its action has ended, or as it stands after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while (case := self.case(case_id)).state in ("approved", "claimed"):
            if time.monotonic() >= deadline:
                break
            time.sleep(0.05)
        return case

    def _whole_arguments(self, case: Case) -> dict[str, Any] | None:
        if not isinstance(case.request, ApprovalRequested):
            return None
        return read_arguments(self._client.log, self._vault, case.request)

    def _undo_id(self, call: str) -> str:
        """The same for two people who ask at once, so that they open one case."""
        self._ledger.refresh()
        attempt = 1
        while self._ledger.get(case_id := f"undo-{call}-{attempt}"):
            earlier = self.case(case_id)
            if earlier.kind == "rollback" and earlier.state not in _MAY_ROLL_BACK_AGAIN:
                raise BadInput(f"this action has a rollback already: {case_id} is {earlier.state}")
            attempt += 1
        return case_id

    def _vote(self, person: Person, case_id: str, note: str | None, *, approve: bool) -> Case:
        person.require("approve")
        case = self.case(case_id)
        if not isinstance(case.request, ApprovalRequested):
            raise BadInput(f"{case.id} is a {case.kind}; see `sickbay handovers --help`")
        if approve:
            self.arguments(case)
        ballot = {"role": person.role, "digest": case.request.digest, "approve": approve}
        return self._decide(case, Vote, person, note=note, **ballot)

    def _decide(self, case: Case, kind: type[Verdict], person: Person, **fields: Any) -> Case:
        about = case.request.model_dump(include={"group", "run", "case_id"})
        verdict = self._signed(kind, person, **about, opened=case.opened, **fields)
        if refusal := why_not(case, verdict):
            raise BadInput(refusal)
        self._ledger.write(verdict)
        case = self.case(case.id)
        if verdict not in (*case.votes, case.resolution):
            raise BadInput(why_not(case, verdict) or f"{case.id} has changed; look at it again")
        return case

    def _publish(self, kind: type[SignedT], person: Person, **fields: Any) -> SignedT:
        event = self._signed(kind, person, **fields)
        self._client.log.append([message(event)])
        return event

    def _signed(self, kind: type[SignedT], person: Person, **fields: Any) -> SignedT:
        try:
            event = kind(by=person.name, **{k: v for k, v in fields.items() if v != ""})
        except ValidationError as error:
            raise BadInput(describe(error)) from None
        return self._keyring.sign(event)

    def _tool_calls(self, run: str) -> list[ToolCall]:
        found = events(self._client.log.find(OUTPUTS, [run.encode()]))
        return [event for _, _, event in found if isinstance(event, ToolCall)]


def _only(ids: Sequence[str], given: str, what: str, command: str) -> str:
    if len(ids) == 1 and given.strip():
        return ids[0]
    problem = f"more than one {what} begins" if ids else f"no {what} begins"
    raise BadInput(f"{problem} with {given!r}; see `{command}`")
