"""`sickbay demo`."""

import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from .parts import Part, run_parts
from .serve import PortOption, on_port

if TYPE_CHECKING:
    from ..agents.incidents.demo import Demo
    from ..streams.routes import RoutingTable
    from ..streams.settings import Settings
    from ..streams.settings.models import ModelSettings

app = typer.Typer()

SCENARIO_HELP = "D1 to D6, judge, standby, provider or healthy."
_WORKERS = 2


class Provider(StrEnum):
    SIMULATED = "simulated"
    OLLAMA = "ollama"
    OPENAI = "openai"

    def models(self, settings: "Settings") -> "ModelSettings | None":
        if self is Provider.SIMULATED:
            return None
        return settings.models.model_copy(update={"provider": self.value})


ProviderOption = Annotated[
    Provider,
    typer.Option(
        "--model",
        case_sensitive=False,
        description="Real models are named in the settings, in [models].",
    ),
]


@app.command()
def demo(
    scenario: Annotated[str, typer.Option(description=SCENARIO_HELP)] = "D1",
    provider: ProviderOption = Provider.SIMULATED,
    tasks: Annotated[int, typer.Option(ge=1, le=1000, description="How many incidents.")] = 100,
    seed: Annotated[int, typer.Option(description="Picks the incidents and the faults.")] = 5,
    serve: Annotated[
        bool, typer.Option("--serve", description="Then serve the console, with live traffic.")
    ] = False,
    port: PortOption = None,
) -> None:
    """Watch an agent degrade, be isolated and come back."""
    from ..agents.incidents.demo import open_demo, unused_group
    from ..agents.incidents.scenarios import scenario_named
    from ..agents.incidents.screen import Screen
    from ..agents.incidents.shift import REPEATABLE
    from ..agents.incidents.team import Models
    from ..streams.settings import load_settings

    settings, chosen = load_settings(**REPEATABLE, **on_port(port)), scenario_named(scenario)
    models = Models.open(provider.models(settings))
    models.check()
    with _monitored(settings) as routes:
        group = unused_group(routes.all())
        with open_demo(settings, group, models, chosen, seed) as show:
            screen = Screen(show)
            screen.play(tasks)
            figures = show.figures()
            screen.conclude(figures, show.write_report(figures))
            if serve:
                _serve(show)


@contextmanager
def _monitored(settings: "Settings") -> Generator["RoutingTable"]:
    """The routes so far. On Kafka, it runs Faust workers meanwhile unless some already answer."""
    from ..streams.client import Client
    from ..streams.errors import LogUnavailable
    from ..streams.log import open_log
    from ..streams.routes import RoutingTable

    open_log(settings).close()
    with ExitStack() as workers:
        with Client(settings) as client, closing(RoutingTable(client)) as routes:
            try:
                routes.sync("demo", timeout=2 if settings.url else 60)
            except LogUnavailable:
                if not settings.url:
                    raise
                typer.echo(f"No monitor answers, so the demo starts {_WORKERS} Faust workers.\n")
                for _ in range(_WORKERS):
                    workers.enter_context(_worker())
                routes.sync("demo", timeout=90)
        yield routes


@contextmanager
def _worker() -> Generator[None]:
    program = f"from {__package__}.main import main; main()"
    command = [sys.executable, "-P", "-c", program, "up", "--only", Part.WORKER]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as worker:
        try:
            yield
        finally:
            worker.terminate()


def _serve(show: "Demo") -> None:
    from concurrent.futures import ThreadPoolExecutor

    typer.echo(
        "\nAn incident now arrives each second, and the fault comes round again. Ctrl-C stops."
    )
    stop = threading.Event()
    with ThreadPoolExecutor(1) as background:
        traffic = background.submit(show.keep_working, stop)
        try:
            run_parts([part for part in Part if part is not Part.WORKER], show.settings)
        finally:
            stop.set()
        traffic.result()
