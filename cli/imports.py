"""`sickbay import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .output import printable, progress
from .score_options import with_score_options

if TYPE_CHECKING:
    from ..replay.importers import ScoreOptions

app = typer.Typer()


@app.command("import")
@with_score_options
def import_files(
    files: Annotated[
        list[Path],
        typer.Argument(description="CSV, JSON, JSON Lines or Parquet; Langfuse or Phoenix."),
    ],
    score_options: "ScoreOptions",
) -> None:
    """Add past scores to the log, for SQL and replay. They move no live route."""
    from ..replay.importers.history import import_scores

    for path in files:
        with progress(f"Importing {printable(path.name)}") as advance:
            added, known = import_scores(path, score_options, progress=advance)
        already = f"; {known:,} were there already" if known else ""
        typer.echo(f"{printable(str(path))}: added {added:,} scores to imported_scores{already}.")
