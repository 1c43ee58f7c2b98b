"""`sickbay experiment`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .demo import SCENARIO_HELP, Provider, ProviderOption
from .output import progress
from .reports import print_report

app = typer.Typer()


class Strategy(StrEnum):
    B0 = "B0"
    B1 = "B1"
    B2 = "B2"
    B3 = "B3"
    DEFAULT = "default"


class Rules(StrEnum):
    STRUCTURAL = "structural"
    EVIDENCE = "evidence"


@app.command()
def experiment(
    scenario: Annotated[
        list[str] | None, typer.Option(description=f"{SCENARIO_HELP} Repeatable. [default: D1, D2]")
    ] = None,
    strategy: Annotated[
        list[Strategy] | None,
        typer.Option(case_sensitive=False, description="Repeatable. [default: all]"),
    ] = None,
    seeds: Annotated[int, typer.Option(ge=1, le=10_000, description="How many.")] = 30,
    first_seed: int = 1,
    provider: ProviderOption = Provider.SIMULATED,
    rules: Annotated[
        Rules,
        typer.Option(case_sensitive=False, description="Evidence rules recompute each answer."),
    ] = Rules.STRUCTURAL,
    frontier: Annotated[
        bool,
        typer.Option("--frontier", description="Also try the default with other judge shares."),
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(ge=1, description="Processes. [default: one a core; 1 for real models]"),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", description="Run finished shifts again.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(description="Where to write the HTML report.")
    ] = None,
) -> None:
    """Compare strategies on the reference workload. Run it again to resume."""
    from ..agents.incidents.scenarios import scenario_named
    from ..agents.incidents.study.arms import Runner
    from ..agents.incidents.study.experiment import Experiment, Results
    from ..agents.incidents.study.report import report as describe
    from ..agents.incidents.team import Models
    from ..replay.lab.report import write_report
    from ..streams.settings import load_settings

    settings = load_settings()
    models = provider.models(settings)
    plan = Experiment(
        scenarios=list(dict.fromkeys(scenario_named(n).name for n in scenario or ["D1", "D2"])),
        seeds=range(first_seed, first_seed + seeds),
        strategies=[each.value for each in strategy or Strategy],
        evidence_rules=rules is Rules.EVIDENCE,
        frontier=frontier,
    )
    processes = jobs or (1 if models else os.cpu_count() or 1)
    with progress("Shifts of 100 tasks") as advance:
        runner = Runner(settings.data_dir / "experiments", models, processes, advance)
        results = Results(plan, runner.run(plan.arms, plan.seeds, fresh))
    content = describe(results, Models.open(models))
    path = report or settings.data_dir / "reports" / "experiment.html"
    write_report(content, path)
    print_report(content, [path])
