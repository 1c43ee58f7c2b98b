"""An operator's word on health: `isolate`, `restore`, `pin`, `unpin`, `rebaseline`, `settings`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from .desk import Note, Token, say, settings_in_use

if TYPE_CHECKING:
    from ..detectors.machine import Action
    from ..streams.client import Client
    from ..streams.settings.health import GroupHealth

app = typer.Typer()
settings_app = typer.Typer(
    no_args_is_help=True, description="See and change the health settings, live."
)
app.add_typer(settings_app, name="settings")

Agents = Annotated[list[str], typer.Argument(metavar="AGENT...", show_default=False)]
Group = Annotated[
    str | None, typer.Option(description="Needed where two groups have such an agent.")
]
Groups = Annotated[
    str | None, typer.Option("--group", description="By default, every known group.")
]


def _command(action: "Action", help: str) -> None:
    @app.command(action, description=help)
    def _(agents: Agents, group: Group = None, note: Note = None, token: Token = None) -> None:
        from ..streams.health.operator import override

        with _client() as client:
            by = _operator(client, token)
            known = _known_agents(client)
            for home, agent in [(_home(agent, group, known), agent) for agent in agents]:
                route = override(
                    client,
                    client.settings,
                    by=by,
                    group=home,
                    agent=agent,
                    action=action,
                    note=note,
                )
                say(route.reason)


_command("isolate", "Take agents out of service until they are restored by hand.")
_command("restore", "Put agents back in service.")
_command("pin", "Hold agents in their present state, whatever they score.")
_command("unpin", "Let the detector decide about agents again.")
_command("rebaseline", "Restore agents, and learn anew what is normal for them.")


@settings_app.command()
def show(group: Groups = None) -> None:
    """The settings that now decide each group."""
    from ..streams.health.operator import settings_in_force

    with _client() as client:
        for name in _groups(client, group):
            _print(client, name, settings_in_force(client, name))


@settings_app.command()
def apply(
    sets: Annotated[list[str], typer.Option("--set", metavar="NAME=VALUE", show_default=False)],
    group: Groups = None,
    agent: Annotated[str | None, typer.Option(description="Change only this agent's.")] = None,
    token: Token = None,
) -> None:
    """Put settings live through the log, with no restart."""
    from ..replay.lab.changes import changed, parse_changes
    from ..streams.errors import BadSettings
    from ..streams.health.operator import apply_settings
    from ..streams.settings.health import GroupHealth

    changes = parse_changes(sets)

    def change(now: GroupHealth) -> GroupHealth:
        if agent is None:
            return changed(now, changes)
        own = changed(GroupHealth(health=now.of(agent)), changes).health
        if own.detector != now.health.detector:
            raise BadSettings("a group has one detector; leave out --agent to change it")
        return GroupHealth(health=now.health, agents=now.agents | {agent: own}, signals=now.signals)

    with _client() as client:
        by = _operator(client, token)
        names = [_home(agent, group, _known_agents(client))] if agent else _groups(client, group)
        for name in names:
            now = apply_settings(client, client.settings, by=by, group=name, change=change)
            _print(client, name, now)


@settings_app.command()
def key() -> None:
    """This machine's public key, for `trusted_keys` on the others."""
    from ..streams.settings import load_settings
    from ..streams.signing import Keyring

    say(Keyring(load_settings()).public_key)


def _client() -> "Client":
    from ..streams.client import Client

    return Client(settings_in_use())


def _operator(client: "Client", token: str | None) -> str:
    from ..streams.brakes.people import People, local_operator

    person = People(client.settings).authenticate(token) if token else local_operator()
    person.require("operate")
    return person.name


def _known_agents(client: "Client") -> list[tuple[str, str]]:
    from ..streams.routes import RoutingTable

    client.log.ends([])  # an unreachable broker is an error here, not a long wait below
    with closing(RoutingTable(client)) as routes:
        routes.caught_up.wait()
        return sorted((route.group, route.agent) for route in routes.all())


def _home(agent: str, group: str | None, known: list[tuple[str, str]]) -> str:
    from ..streams.errors import BadInput

    homes = [home for home, name in known if name == agent and group in (None, home)]
    if not homes:
        raise BadInput(f"no agent {agent!r} is known there; `sickbay status` lists them")
    if len(homes) > 1:
        raise BadInput(f"{agent!r} is in the groups {', '.join(homes)}; choose one with --group")
    return homes[0]


def _groups(client: "Client", group: str | None) -> list[str]:
    from ..streams.errors import BadInput

    known = sorted({home for home, _ in _known_agents(client)})
    if not (group or known):
        raise BadInput("no group has sent a score yet; name one with --group")
    if group and group not in known:
        say(
            f"sickbay: {group!r} has sent no score yet; `sickbay status` lists the groups", err=True
        )
    return [group] if group else known


def _print(client: "Client", group: str, settings: "GroupHealth") -> None:
    from ..streams.health.catalog import catalog

    detector = catalog(client.settings.detectors).get(settings.health.detector)
    own = {f"{group}/{agent}": health for agent, health in settings.agents.items()}
    for name, health in ({group: settings.health} | own).items():
        read = health.model_dump(include={"detector", *(detector.reads if detector else ())})
        read |= {f"options.{option}": value for option, value in health.options.items()}
        say(f"{name}: {' '.join(f'{setting}={value}' for setting, value in read.items())}")
