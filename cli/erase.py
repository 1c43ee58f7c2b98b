"""`sickbay erase`."""

from typing import Annotated

import typer

from .desk import say, settings_in_use

app = typer.Typer()


@app.command()
def erase(runs: Annotated[list[str], typer.Argument(metavar="RUN...")]) -> None:
    """Erase a run's inputs, outputs and results for good. Its events stay.

    The run can then be neither resumed nor rolled back.
    """
    from ..streams.audit import erasure
    from ..streams.brakes.people import local_operator
    from ..streams.client import Client

    with Client(settings_in_use()) as client:
        for run in runs:
            if client.settings.url:
                say(f"Erasing run {run}, and waiting for Kafka to compact it away.", err=True)
            count = erasure.erase(client, run, local_operator().name)
            say(f"Erased run {run}. Payloads: {count:,}.")
