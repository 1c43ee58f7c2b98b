"""Validates and parses a whole batch of ordinary records at once, and doubts the rest.

Pydantic remains the judge: a record is taken here only if pydantic would surely take it too, with
the same values. The fields, their types, defaults and bounds are all read from the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from .events.base import Event
from .json_scan import (
    GATHER,
    INSTANT,
    KEY,
    MAX_KEY,
    NUMBER,
    SCAN,
    TEXT,
    TRUTH,
    WHOLE,
    Bytes,
    Places,
)

pc: Any = pyarrow.compute

TIME = pa.timestamp("us", "UTC")

_KINDS: dict[str, tuple[pa.DataType, int]] = {
    "str": (pa.string(), TEXT),
    "bool": (pa.bool_(), TRUTH),
    "int": (pa.int64(), WHOLE),
    "float": (pa.float64(), NUMBER),
    "datetime": (TIME, INSTANT),
}
_BOUNDS = {"ge": pc.less, "gt": pc.less_equal, "le": pc.greater, "lt": pc.greater_equal}
# A field with any other constraint is left to pydantic, and with it each record that has the field.
_UNDERSTOOD = {"type", "metadata", "expected", "max_length", *_BOUNDS}
_IMPLIED = [("min_length", 1), ("tz_constraint", "aware"), ("microseconds_precision", "truncate")]

_REQUIRED = object()


class Parsed(NamedTuple):
    rows: NDArray[np.int64]
    """Which of the values are in the columns."""
    columns: dict[str, Any]
    """A field that has no column here is null throughout."""


@dataclass(frozen=True)
class _Field:
    kind: pa.DataType
    grammar: int
    nullable: bool
    default: object
    rules: dict[str, Any]

    def doubts(self, column: Any) -> list[Any]:
        """Masks of the rows that may break a rule."""
        masks = [_BOUNDS[rule](column, self.rules[rule]) for rule in _BOUNDS if rule in self.rules]
        if "max_length" in self.rules:
            masks.append(pc.greater(pc.binary_length(column), self.rules["max_length"]))
        if "expected" in self.rules:
            choices: Any = pa.array([*self.rules["expected"], None], self.kind)
            masks.append(pc.invert(pc.is_in(column, choices)))
        if self.default is _REQUIRED:
            masks.append(column.is_null())
        return masks


class PlainParser:
    def __init__(self, fields: dict[str, _Field]) -> None:
        self._fields = fields
        self._keys = np.zeros(len(fields), KEY)
        for place, (name, field) in enumerate(fields.items()):
            key = f'"{name}":'.encode()
            text = list(key.ljust(MAX_KEY, b"\0"))
            self._keys[place] = text, len(key), field.grammar, field.nullable, 0

    def warm_up(self) -> None:
        """Compiles now, so that no live record waits for it."""
        SCAN.insist()
        GATHER.insist()
        self.parse([b"{}"])

    def parse(self, values: Sequence[bytes | None]) -> Parsed | None:
        """None until compiling pays, and if a record has a day or a letter that never was."""
        count = len(values)
        scan, gather = SCAN.for_rows(count), GATHER.for_rows(count)
        texts = [value or b"" for value in values]
        ends = np.cumsum(np.fromiter(map(len, texts), np.int64, count) + 1) - 1
        if scan is SCAN.interpreted or ends[-1] >= 2**31:
            return None
        data = np.frombuffer(b"\0".join([*texts, b""]), np.uint8)
        starts, lengths = np.zeros((2, len(self._keys), count), np.int32)
        sure = np.zeros(count, bool)
        scan(data, ends, self._keys.copy(), starts, lengths, sure)

        columns: dict[str, Any] = {}
        for place, (name, field) in enumerate(self._fields.items()):
            if field.default is None and not lengths[place].any():
                continue
            try:
                column = _texts(gather, data, starts[place], lengths[place]).cast(field.kind)
            except pa.ArrowInvalid:
                return None
            for mask in field.doubts(column):
                if mask.true_count:
                    sure &= ~mask.fill_null(False).to_numpy(False)
            if column.null_count and field.default not in (None, _REQUIRED):
                column = column.fill_null(field.default)
            columns[name] = column
        if not sure.all():
            columns = {name: column.filter(sure) for name, column in columns.items()}
        return Parsed(np.flatnonzero(sure), columns)


def _texts(gather: Any, data: Bytes, starts: Places, lengths: Places) -> Any:
    text, offsets = np.empty(lengths.sum(), np.uint8), np.zeros(len(starts) + 1, np.int32)
    gather(data, starts, lengths, text, offsets)
    present = np.packbits(lengths > 0, bitorder="little")
    buffers: Any = [pa.py_buffer(part.data) for part in (present, offsets, text)]
    raw = cast(Any, pa.Array).from_buffers(pa.binary(), len(starts), buffers)
    return raw.cast(pa.string())  # which checks that it is UTF-8


@cache
def plain_parser(model: type[Event], *, tagged: bool) -> PlainParser | None:
    """None for a model with code of its own. A `tagged` record must state its `type`."""
    model.model_rebuild()
    schema: Any = model.__pydantic_core_schema__
    if schema["type"] != "model" or schema["schema"]["type"] != "model-fields":
        return None
    fields: dict[str, _Field] = {}
    for name, member in schema["schema"]["fields"].items():
        info = model.model_fields[name]
        default = _REQUIRED if info.is_required() or (tagged and name == "type") else info.default
        if field := _field(member["schema"], default):
            fields[name] = field
        elif default is not None:
            return None
    return PlainParser(fields)


def _field(schema: dict[str, Any], default: object) -> _Field | None:
    if schema["type"] == "default":
        if "default" not in schema:
            return None
        schema = schema["schema"]
    nullable = schema["type"] == "nullable"
    rules = schema["schema"] if nullable else schema
    if any(name not in _UNDERSTOOD and (name, rules[name]) not in _IMPLIED for name in rules):
        return None
    literal = rules["type"] == "literal"
    kind = _KINDS.get(type(rules["expected"][0]).__name__ if literal else rules["type"])
    # A null and an absent field look alike in a column, so the two must mean the same.
    return _Field(*kind, nullable and default is None, default, rules) if kind else None
