"""An agent's dealings with the inbox. All but `handover` block, and may raise `LogUnavailable`."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from ...streams.brakes.actions import TERMS, action_name, canonical, read_answer
from ...streams.brakes.cases import Case
from ...streams.brakes.ledger import Ledger
from ...streams.brakes.tail import MonitorDown
from ...streams.brakes.vault import Vault
from ...streams.client import Client
from ...streams.errors import BadInput
from ...streams.events.inbox import ApprovalRequested, Claim, HandedOver, Outcome
from ...streams.outage import logger
from ..context import Step
from .errors import ActionRejected

Ending = Literal["executed", "failed", "unknown"]

_TIMING = {"first_seconds", "second_seconds", "use_seconds", "outcome_seconds"}


class Action(NamedTuple):
    """An exact call, ready to be put before people."""

    terms: Mapping[str, str]
    text: bytes
    digest: str


class Inbox:
    def __init__(self, client: Client, vault: Vault, group: str) -> None:
        self.ledger = Ledger(client, on_refusal=_warn)
        self._client = client
        self._vault = vault
        self._group = group
        self._settings = client.settings.approvals

    def action(self, arguments: Mapping[str, object], **terms: str) -> Action:
        terms["group"] = self._group
        try:
            text = canonical({**terms, "arguments": arguments})
        except BadInput as error:
            advice = "or list the parameter in hidden="
            raise BadInput(f"an argument of {terms['tool']}: {error}, {advice}") from None
        return Action(terms, text, self._vault.digest(text))

    def request(self, action: Action, case_id: str, call: str) -> tuple[Case, bool]:
        """The case, and whether it was opened just now."""
        fields: dict[str, Any] = self._settings.model_dump(include=_TIMING) | dict(action.terms)
        request = ApprovalRequested(case_id=case_id, call=call, digest=action.digest, **fields)
        self.ledger.refresh()
        if is_new := self.ledger.get(case_id) is None:
            sealed = self._vault.seal(request.run, action_name(action.digest), action.text)
            self._client.log.append(sealed)
        case = self.open(request)
        # The impact among the terms is this process's own, and so then is the quorum.
        binding = {*TERMS, "type", "digest"}
        if case.request.model_dump(include=binding) != request.model_dump(include=binding):
            raise ActionRejected(f"case {case_id} is about another action", case_id)
        return case, is_new

    def open(self, request: ApprovalRequested | HandedOver) -> Case:
        """The case as it stands, opened first if need be."""
        self.ledger.refresh()
        if self.ledger.get(request.case_id) is None:
            self.ledger.write(request.model_copy(update={"time": datetime.now(UTC)}))
        case = self.ledger.get(request.case_id)
        assert case
        return self.look(case)

    def look(self, case: Case) -> Case:
        self.ledger.refresh()
        self.ledger.tick([self.ledger.get(case.id) or case])
        return self.ledger.get(case.id) or case

    def obstacle(self, case: Case) -> str | None:
        """Why an approved case cannot be claimed yet: nothing runs unseen by the monitor."""
        try:
            theirs = self.ledger.monitors_view(case)
        except MonitorDown as error:
            return str(error)
        if theirs == "approved" or self.look(case).state != "approved":
            return None
        return f"the monitor has {case.id} as {theirs}; give it the trusted_keys that agents have"

    def claim(self, case: Case, holder: str) -> bool:
        self.ledger.write(Claim(group=self._group, case_id=case.id, holder=holder))
        after = self.ledger.get(case.id)
        return after is not None and (after.state, after.holder) == ("claimed", holder)

    def doubt(self, case: Case) -> None:
        holder = case.holder or ""
        self.ledger.write(
            Outcome(group=self._group, case_id=case.id, holder=holder, state="unknown")
        )

    def report(
        self,
        case_id: str,
        holder: str,
        state: Ending,
        error: BaseException | None = None,
    ) -> None:
        """Through local disk, so that an outcome outlives an outage."""
        kind = type(error).__name__ if error else None
        outcome = Outcome(
            group=self._group, case_id=case_id, holder=holder, state=state, error=kind
        )
        self._client.record(outcome)

    def answer(self, case: Case) -> Any:
        return read_answer(self._client.log, self._vault, case)

    def handover(
        self, run: str, reason: str, message: str, step: Step | None, *, resumable: bool
    ) -> HandedOver:
        return HandedOver(
            group=self._group,
            time=datetime.now(UTC),
            case_id=new_id(),
            run=run,
            reason=reason,
            message=message,
            step=step.number if step else None,
            role=step.role if step else None,
            resumable=resumable,
            seconds=self._settings.handover_seconds,
        )


def new_id() -> str:
    return uuid.uuid4().hex[:16]


def _warn(refusal: str) -> None:
    logger.warning("sickbay: a record in the inbox does not count: %r", refusal)
