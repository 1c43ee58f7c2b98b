"""Rows as a table, CSV or JSON. Text from agents stays text in a terminal and in a spreadsheet."""

import csv
import json
import math
import re
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from time import monotonic
from typing import Annotated, TextIO, cast

import typer

Rows = Iterable[Sequence[object]]

TABLE_ROWS = 1000


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, description="How to print the rows.")
]

# Control characters, and the marks that reverse the direction of the text after them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A spreadsheet that expects semicolons or tabs starts a new cell inside ours.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def printable(text: str, keep: str = "") -> str:
    """The text with whatever could drive a terminal spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(
        lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text
    )


@contextmanager
def progress(label: str) -> Generator[Callable[[int, int | None], None]]:
    """Yields `advance(done, total)`, which keeps a line up to date, or in a log adds one."""
    live = sys.stderr.isatty()
    due = monotonic() + (0.5 if live else 10)

    def advance(done: int, total: int | None) -> None:
        nonlocal due
        if monotonic() >= due:
            due = monotonic() + (0.1 if live else 10)
            line = f"{label}: {done:,}" + (f" of {total:,}" if total else "")
            print(f"{line}\x1b[K\r" if live else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def print_rows(names: Sequence[str], rows: Rows, format: Format = Format.TABLE) -> None:
    writers = {Format.TABLE: write_table, Format.CSV: write_csv, Format.JSON: write_json}
    writers[format](sys.stdout, names, rows)


def write_csv(file: TextIO, names: Sequence[str], rows: Rows) -> None:
    """Text that a spreadsheet would run gets an apostrophe before it. Numbers are left alone."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows(map(_csv_cell, row) for row in rows)


def write_json(file: TextIO, names: Sequence[str], rows: Rows) -> None:
    """An array with one object a line."""
    keys = _distinct(names)
    file.write("[")
    for number, row in enumerate(rows):
        fields = dict(zip(keys, map(_json_value, row), strict=True))
        file.write((",\n " if number else "") + json.dumps(fields))
    file.write("]\n")


def write_table(file: TextIO, names: Sequence[str], rows: Rows) -> None:
    """Aligned columns with no cell cut short, and at most `TABLE_ROWS` rows."""
    from rich.cells import cell_len

    rest = iter(rows)
    shown = list(islice(rest, TABLE_ROWS))
    columns: list[list[str]] = []
    for index, name in enumerate(names):
        values = [row[index] for row in shown]
        cells = [printable(name), *map(_table_cell, values)]
        width = max(map(cell_len, cells))
        cells.insert(1, "-" * width)
        numeric = any(map(_is_number, values))
        padded = ((cell, " " * (width - cell_len(cell))) for cell in cells)
        columns.append([pad + cell if numeric else cell + pad for cell, pad in padded])
    file.writelines("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))
    if next(rest, None) is not None:
        file.write(f"(the first {TABLE_ROWS:,} rows; --format csv or json prints them all)\n")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _table_cell(value: object) -> str:
    if isinstance(value, float):
        return str(round(value, 4)) if abs(value) >= 0.01 else f"{value:.3g}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "milliseconds").replace("+00:00", "Z")
    return printable(_text(value))


def _csv_cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    return value.isoformat() if isinstance(value, datetime) else _inert(_text(value))


@lru_cache(maxsize=4096)
def _inert(text: str) -> str:
    text = printable(text, keep="\t\n")
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def _text(value: object) -> str:
    if isinstance(value, (str, Decimal)):
        return str(value)
    plain = _json_value(value)
    if plain is None or isinstance(plain, str):
        return plain or ""
    return json.dumps(plain, ensure_ascii=False)


def _json_value(value: object) -> object:
    match value:
        case None | str() | int():
            return value
        case float() | Decimal():
            # JSON has no NaN or infinity.
            return float(value) if math.isfinite(value) else str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case dict():
            fields = cast(dict[object, object], value)
            return {str(name): _json_value(field) for name, field in fields.items()}
        case list() | tuple():
            return [_json_value(item) for item in cast(Sequence[object], value)]
        case _:
            return str(value)


def _distinct(names: Sequence[str]) -> list[str]:
    """A join can repeat a column's name, and an object would keep only the last."""
    keys: list[str] = []
    for name in names:
        while name in keys:
            name += "_"
        keys.append(name)
    return keys
