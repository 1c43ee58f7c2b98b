"""`sickbay up` and `sickbay status`."""

import json
from contextlib import closing
from typing import Annotated, Any

import typer

from .desk import say, settings_in_use
from .output import print_rows
from .parts import Part, run_parts

app = typer.Typer()

PortOption = Annotated[
    int | None,
    typer.Option(description="The console's port, by default 8765. 0 takes any free one."),
]


def on_port(port: int | None) -> dict[str, Any]:
    """What `--port` overrides in the settings."""
    return {} if port is None else {"console": {"port": port}}


@app.command()
def up(
    only: Annotated[
        list[Part] | None,
        typer.Option(description="Run just this part. May be given more than once."),
    ] = None,
    port: PortOption = None,
) -> None:
    """Run the monitor until stopped: decisions, the SQL store, alerts and the console."""
    from ..streams.log import open_log
    from ..streams.settings import load_settings

    settings = load_settings(**on_port(port))
    open_log(settings).close()
    parts = list(dict.fromkeys(only or Part))
    typer.echo(f"Starting {', '.join(parts)} on {settings.url or settings.data_dir}. Ctrl-C stops.")
    run_parts(parts, settings)


@app.command()
def status(
    as_json: Annotated[
        bool, typer.Option("--json", description="Print everything, as JSON.")
    ] = False,
) -> None:
    """Show each agent's state and reason, kills in force, the monitor's lag, and dead letters."""
    from ..streams.brakes.kills import KillSwitch, describe_kill
    from ..streams.log import open_log
    from ..streams.processors import processors
    from ..streams.status import status

    settings = settings_in_use()
    switch = KillSwitch(settings)
    with closing(open_log(settings)) as log:
        routes, lag, letters = status(log, processors(settings, monitor=False))
        switch.refresh(log)
    kills = switch.in_force.values()
    if as_json:
        listed = {
            name: [event.model_dump(mode="json", exclude_none=True) for event in events]
            for name, events in (("agents", routes), ("kills", kills), ("dead_letters", letters))
        }
        typer.echo(json.dumps(listed | {"lag": lag}))
        return

    if routes:
        rows = ((r.group, r.agent, r.state + " (pinned)" * r.pinned, r.reason) for r in routes)
        print_rows(["group", "agent", "state", "reason"], rows)
    else:
        typer.echo(f"No agent has a state yet in {settings.url or settings.data_dir}.")
    for kill in kills:
        say(f"In force: {describe_kill(kill)}. To end it: sickbay kill lift {kill.id}")
    behind = ", ".join(f"{name} {count:,}" for name, count in lag.items() if count)
    typer.echo(
        f"\nLag in records: {behind}. If it does not fall, start `sickbay up`."
        if behind
        else "\nLag in records: 0"
    )
    typer.echo(f"Dead letters: {len(letters):,}")
    for letter in letters[-3:]:
        place = f"{letter.source_topic}:{letter.source_partition}:{letter.source_offset}"
        say(f"  {place}  {letter.reason}")
