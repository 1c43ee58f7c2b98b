"""Runs a tool's rollback code when a person has asked for it."""

import inspect
import json

from ...streams.brakes.actions import effect_name
from ...streams.brakes.cases import Case
from ...streams.errors import SickbayError
from ...streams.events.brakes import RollbackSeen
from ...streams.events.inbox import RollbackRequested
from ...streams.outage import logger
from ...streams.payloads import snapshot
from .hub import Brakes
from .inbox import new_id
from .keeping import freeze, thaw, thawed
from .tools import Effect, Tool


def keep_for_rollback(brakes: Brakes, tool: Tool, call: str, effect: Effect) -> None:
    """Never raises, since the action has happened."""
    frozen = freeze([_keepable(effect.arguments), _keepable(effect.result)])
    try:
        for record in brakes.vault.seal(effect.run, effect_name(tool.name, call), frozen or b""):
            brakes.client.send_message(record)
    except (SickbayError, OSError) as error:
        logger.error("sickbay: this call of %s cannot be rolled back: %s", tool.name, error)


def roll_back(brakes: Brakes, tool: Tool, case: Case) -> None:
    """Blocks. The kill switch does not apply: undoing is what comes after a kill."""
    request, inbox, holder = case.request, brakes.inbox, new_id()
    assert isinstance(request, RollbackRequested)
    (sealed,) = brakes.vault.open(
        brakes.client.log, request.run, effect_name(tool.name, request.call)
    )
    effect = Effect(request.run, *thaw(sealed))
    if not inbox.claim(case, holder):
        return
    try:
        exercise(brakes, tool, effect, dry_run=request.dry_run)
    except Exception as error:
        logger.exception("sickbay: the %s failed", case.summary)
        inbox.report(case.id, holder, "failed", error)
    else:
        inbox.report(case.id, holder, "executed")


def exercise(brakes: Brakes, tool: Tool, effect: Effect, *, dry_run: bool) -> None:
    assert tool.rollback
    outcome = tool.rollback(effect, dry_run=dry_run)
    if inspect.isawaitable(outcome):
        brakes.finish(outcome)
    announce(brakes, tool, exercised=True)


def announce(brakes: Brakes, tool: Tool, *, exercised: bool = False) -> None:
    days = brakes.client.settings.approvals.rollback_stale_days
    seen = RollbackSeen(group=brakes.group, tool=tool.name, exercised=exercised, stale_days=days)
    brakes.client.send(seen)


def _keepable(value: object) -> object:
    """With its types if it can be kept so, and else as JSON data."""
    return value if thawed(freeze(value)) else json.loads(snapshot(value))
