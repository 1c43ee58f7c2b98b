"""What an operator can do to an agent's health. Each call returns once it has taken effect."""

from collections.abc import Callable
from contextlib import closing

from pydantic import ValidationError

from ...detectors.machine import Action
from ..client import Client
from ..errors import BadInput, SickbayError, describe
from ..events.health import Override, Route, SettingsApplied, SettingsInForce
from ..fold import Logged, decode
from ..routes import RoutingTable
from ..settings import Settings
from ..settings.health import GroupHealth
from ..signing import Keyring
from ..topics import DECISIONS
from .catalog import catalog
from .monitor import find_detector


def override(
    client: Client,
    settings: Settings,
    *,
    by: str,
    group: str,
    agent: str,
    action: Action,
    note: str | None = None,
) -> Route:
    keyring = Keyring(settings)
    try:
        event = Override(group=group, agent=agent, action=action, by=by, note=note or None)
    except ValidationError as error:
        raise BadInput(describe(error)) from None
    with closing(RoutingTable(client)) as routes:
        routes.sync(group)
        answers: list[Route] = []
        routes.on_change(answers.append)
        client.send(keyring.sign(event))
        routes.sync(group)
    for route in reversed(answers):
        if (route.group, route.agent, route.cause) == (group, agent, "operator"):
            return route
    raise _refused(keyring)


def apply_settings(
    client: Client,
    settings: Settings,
    *,
    by: str,
    group: str,
    change: Callable[[GroupHealth], GroupHealth],
) -> GroupHealth:
    """Changes the settings that now decide the group, with no restart."""
    keyring = Keyring(settings)
    with closing(RoutingTable(client)) as routes:
        routes.sync(group)
        wanted = change(settings_in_force(client, group))
        find_detector(wanted, catalog(settings.detectors))
        client.send(keyring.sign(SettingsApplied(group=group, by=by, settings=wanted)))
        routes.sync(group)
        # The first echo can overtake the news on the other topic; a second one cannot.
        routes.sync(group)
    if settings_in_force(client, group).as_json != wanted.as_json:
        raise _refused(keyring)
    return wanted


def settings_in_force(client: Client, group: str) -> GroupHealth:
    announced = [
        record.event
        for batch in client.log.find(DECISIONS, [group.encode()])
        for record in decode(batch)
        if isinstance(record, Logged) and isinstance(record.event, SettingsInForce)
    ]
    latest = max(reversed(announced), key=lambda event: event.source_offset, default=None)
    return latest.settings if latest else GroupHealth()


def _refused(keyring: Keyring) -> SickbayError:
    return SickbayError(
        "the monitor refused this, and the view dead_letters says why; if it runs elsewhere, "
        f"its trusted_keys must hold {keyring.public_key}"
    )
