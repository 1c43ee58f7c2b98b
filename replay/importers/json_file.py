"""JSON Lines, or a JSON array of objects, which an API's reply may hold under `data`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import orjson
import pyarrow as pa

from ...streams.errors import BadInput
from .table import ROW, Array, Table, open_text

_Row = dict[str, Any]


def open_json(path: Path) -> Table:
    """A field of a nested object is a column such as `result.score`."""
    names: _Row = {}
    for _, row in _rows(path):
        names |= row
    if not names:
        raise BadInput(f"{path} is empty")
    return Table(path, list(names), partial(_read, path))


def _read(path: Path, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    rows = ((number, *map(row.get, names)) for number, row in _rows(path))
    while part := list(islice(rows, 65_536)):
        yield pa.RecordBatch.from_arrays(list(map(_column, zip(*part, strict=True))), [ROW, *names])


def _column(values: Sequence[Any]) -> Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values])


def _rows(path: Path) -> Iterator[tuple[int, _Row]]:
    for number, value in _values(path):
        if not isinstance(value, dict):
            raise BadInput(f"{path}, row {number}: each score must be a JSON object")
        row = cast(_Row, value)
        if dict in map(type, row.values()):
            for name in [name for name, field in row.items() if isinstance(field, dict)]:
                row |= {f"{name}.{key}": field for key, field in row.pop(name).items()}
        yield number, row


def _values(path: Path) -> Iterator[tuple[int, object]]:
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        for number, line in lines:
            if line.lstrip().startswith("[") or line.strip() == "{":
                yield from enumerate(_items(_parse(path, number, line + file.read())), 1)
            elif isinstance(value := _parse(path, number, line), dict) and _is_page(value):
                pages = chain([value], (_parse(path, *each) for each in lines))
                yield from enumerate(chain.from_iterable(map(_items, pages)), 1)
            else:
                yield number, value
                yield from ((number, _parse(path, number, line)) for number, line in lines)


def _is_page(value: Any) -> bool:
    return isinstance(value.get("data"), list) and value.keys() <= {"data", "meta", "next_cursor"}


def _items(document: Any) -> list[object]:
    if isinstance(document, dict):
        return document["data"] if _is_page(document) else [document]
    return cast(list[object], document) if isinstance(document, list) else [document]


def _parse(path: Path, first_line: int, text: str) -> Any:
    try:
        return orjson.loads(text.rstrip())
    except orjson.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20]
        raise BadInput(
            f"{path}, line {first_line + error.lineno - 1}: not JSON ({error.msg}) near {near!r}"
        ) from None
