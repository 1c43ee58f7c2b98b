"""The `sickbay` command."""

import importlib
import io
import pkgutil
import sys
from pathlib import Path
from typing import cast

import typer

from .output import printable


def build() -> typer.Typer:
    app = typer.Typer(
        description="Keep multi-agent LLM systems safe in production.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        commands = getattr(importlib.import_module(f".{module.name}", __package__), "app", None)
        if commands:
            app.add_typer(commands)
    return app


def main() -> None:
    # A terminal that cannot show an agent's name gets it spelled out.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        build()()
    except Exception as error:
        # Imported late because it brings pydantic, which `--help` does not need.
        from ..streams.errors import SickbayError

        if not isinstance(error, SickbayError | OSError):
            raise
        sys.exit(printable(f"sickbay: {error}", keep="\n"))
