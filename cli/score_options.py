"""The options that say how to read a score file, defined once for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from ..replay.importers import ScoreOptions


def _score_options(
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=THEIRS",
            description="Which column of the file is which, as in agent=model.",
        ),
    ] = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[SIGNAL=]WORST..BEST",
            description="The scale of the file's scores, as in 1..10, where it is not 0..1.",
        ),
    ] = None,
    signal: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", description="Of a file with several kinds of score, read these."
        ),
    ] = None,
    spans: Annotated[
        Path | None,
        typer.Option(
            description="The Langfuse observations or Phoenix spans that name the agents."
        ),
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        typer.Option(description="How to read a date such as 01/02/2026."),
    ] = None,
    default_group: Annotated[
        str, typer.Option(metavar="NAME", description="The group of rows that name none.")
    ] = "default",
) -> "ScoreOptions":
    from ..replay.importers.options import ScoreOptions, parse_columns, parse_scales

    return ScoreOptions(
        columns=parse_columns(column or []),
        scales=parse_scales(scale or []),
        signals=signal or (),
        spans=spans,
        dates=dates,
        group=default_group,
    )


def with_score_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the options above in place of the command's `score_options` parameter."""
    shared = inspect.signature(_score_options).parameters
    own = dict(inspect.signature(command).parameters)
    del own["score_options"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = _score_options(**{name: given.pop(name) for name in shared})
        command(**given, score_options=options)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (own | shared).values()]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    return run
