"""`sickbay sql`."""

import re
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from .desk import say
from .output import Format, FormatOption, print_rows, printable, progress

if TYPE_CHECKING:
    from ..replay.store import Snapshot

app = typer.Typer()

OfflineOption = Annotated[
    bool,
    typer.Option("--offline", description="Read only what is stored, as when the broker is down."),
]

_LIST_VIEWS = """
SELECT table_name AS view, string_agg(column_name, ', ' ORDER BY column_index) AS columns
FROM duckdb_columns() WHERE NOT internal GROUP BY ALL ORDER BY ALL
"""
_RESERVED = re.compile(r"\b(group(?!\s+by)|offset(?!\s+\d)|end|limit(?!\s+\d))\b(?!\")", re.I)


@app.command()
def sql(
    query: Annotated[
        str,
        typer.Argument(
            description="DuckDB SQL, or - to read it from standard input.", show_default=False
        ),
    ] = _LIST_VIEWS,
    format: FormatOption = Format.TABLE,
    offline: OfflineOption = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", description="Write the views out for any DuckDB client."),
    ] = None,
) -> None:
    """Query everything in the log. With no query, list the views."""
    from ..replay.store.export import export as export_views
    from ..streams.errors import BadInput

    if export and query != _LIST_VIEWS:
        raise BadInput("--export takes no query; to save a query's rows, use --format csv > FILE")
    with open_store(offline) as db:
        if export:
            typer.echo(f"Open {export_views(db, export)} in any DuckDB client.")
        else:
            _answer(db, sys.stdin.read() if query == "-" else query, format)


@contextmanager
def open_store(offline: bool = False) -> Generator["Snapshot"]:
    """Shows progress through a backlog, and says what the answers will lack."""
    from ..replay.store import connect
    from ..streams.errors import LogUnavailable
    from ..streams.settings import load_settings

    settings = load_settings()
    with ExitStack() as opened:
        if settings.missing_log and not (offline or settings.data_dir.exists()):
            # A query may still read files, but must leave no log behind for the next command.
            say(f"sickbay: {settings.missing_log}", err=True)
            settings = load_settings(data_dir=opened.enter_context(TemporaryDirectory()))
        try:
            with progress("Storing events") as advance:
                db = opened.enter_context(connect(settings, offline=offline, progress=advance))
        except LogUnavailable as error:
            raise LogUnavailable(f"{error}. `sickbay sql --offline` reads what is stored") from None
        if db.gaps:
            more = f" (one of {len(db.gaps)} in the view gaps)" if len(db.gaps) > 1 else ""
            say(f"sickbay: events are missing: {db.gaps[0]}{more}", err=True)
        yield db


def _answer(db: "Snapshot", query: str, format: Format) -> None:
    import duckdb

    from ..streams.errors import BadInput

    try:
        if not db.db.extract_statements(query):
            raise BadInput("the query is empty; `sickbay sql` alone lists the views")
        result = db.db.execute(query)
        names = [column[0] for column in result.description or ()]
        # Fetched before anything is printed, so that a failed query leaves no header behind.
        first = result.fetchmany(10_000)
        rest = chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
        print_rows(names, chain(first, rest), format)
    except duckdb.Error as error:
        raise BadInput(printable(f"{error}{_advice(error, query)}", keep="\n")) from None


def _advice(error: Exception, query: str) -> str:
    import duckdb

    if isinstance(error, duckdb.ParserException) and (word := _RESERVED.search(query)):
        return f'\nA column named {word[0]} needs double quotes: "{word[0]}"'
    if isinstance(error, duckdb.IOException | duckdb.InvalidInputException) and ".parquet" in str(
        error
    ):
        return "\nIf a file of the store is damaged, delete the store: it is rebuilt from the log."
    if isinstance(error, duckdb.CatalogException | duckdb.BinderException):
        return "\n`sickbay sql` alone lists the views and their columns. They are read-only."
    return ""
