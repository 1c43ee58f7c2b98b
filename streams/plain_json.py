"""Validates and parses a whole batch of ordinary records at once, and doubts the rest.

Pydantic remains the judge: a record is taken here only if pydantic would surely take it too, with
the same values. A pattern made from the model admits flat objects in unsurprising JSON, so that
Arrow's more lenient parser never meets the cases on which the two differ.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.json
from numpy.typing import NDArray

from .events.base import Event

pc: Any = pyarrow.compute
arrow_json: Any = pyarrow.json

TIME = pa.timestamp("us", "UTC")

_TAIL = r"[\x80-\xbf]"
_CHARACTER = "|".join(
    [
        r"[ !#-\[\]-~]",
        r'\\(?:["\\/bfnrt]|u(?:[0-9a-ce-fA-CE-F][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})',
        # Well-formed UTF-8 of two or three bytes.
        rf"(?:[\xc2-\xdf]|\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef]{_TAIL}|\xed[\x80-\x9f]){_TAIL}",
    ]
)
_WHOLE = r"[1-9][0-9]{0,14}"
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_INSTANT = rf"2[0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}T{_CLOCK}:[0-5][0-9](?:\.[0-9]{{1,6}})?"
_KINDS: dict[str, tuple[pa.DataType, str]] = {
    "str": (pa.string(), f'"(?:{_CHARACTER})+"'),
    "bool": (pa.bool_(), "true|false"),
    "int": (pa.int64(), f"0|-?{_WHOLE}"),
    "float": (pa.float64(), rf"0|-?(?:0\.[0-9]+|{_WHOLE}(?:\.[0-9]+)?)(?:[eE][+-]?[0-9]{{1,2}})?"),
    "datetime": (TIME, rf'"{_INSTANT}(?:Z|[+-]{_CLOCK})"'),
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
    pattern: str
    default: object
    rules: dict[str, Any]

    def doubts(self, column: Any) -> list[Any]:
        """Masks of the rows that may break a rule."""
        masks = [_BOUNDS[rule](column, self.rules[rule]) for rule in _BOUNDS if rule in self.rules]
        if "max_length" in self.rules:
            masks.append(pc.greater(pc.binary_length(column), self.rules["max_length"]))
        return masks


class PlainParser:
    def __init__(self, fields: dict[str, _Field]) -> None:
        self._fields = fields
        member = "|".join(f'"{name}": ?(?:{field.pattern})' for name, field in fields.items())
        self._pattern = rf"\A\{{(?:{member})(?:, ?(?:{member}))*\}}\z"
        self._options = arrow_json.ParseOptions(
            explicit_schema=pa.schema({name: field.kind for name, field in fields.items()})
        )

    def parse(self, values: Sequence[bytes | None]) -> Parsed | None:
        """None if no record is plain, or if one repeats a key or names a day that never was."""
        records: Any = pa.array(values, pa.large_binary())
        plain = pc.match_substring_regex(records, self._pattern).fill_null(False)
        rows = np.flatnonzero(plain.to_numpy(False))
        if not len(rows):
            return None
        text = (records if len(rows) == len(values) else records.filter(plain)).buffers()[2]
        reading = arrow_json.ReadOptions(use_threads=False, block_size=text.size + 1)
        try:
            table = arrow_json.read_json(pa.BufferReader(text), reading, self._options)
        except pa.ArrowInvalid:
            return None

        columns: dict[str, Any] = {}
        doubted = np.zeros(len(rows), bool)
        for name, field in self._fields.items():
            column = table[name].combine_chunks()
            masks = field.doubts(column) if column.null_count < len(column) else []
            if column.null_count and field.default is _REQUIRED:
                masks.append(column.is_null())
            elif column.null_count and field.default is not None:
                column = column.fill_null(field.default)
            for mask in masks:
                if mask.true_count:
                    doubted |= mask.fill_null(False).to_numpy(False)
            columns[name] = column
        if doubted.any():
            sure = pa.array(~doubted)
            return Parsed(rows[~doubted], {name: c.filter(sure) for name, c in columns.items()})
        return Parsed(rows, columns)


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
    if rules["type"] == "literal":
        kind = _KINDS[type(rules["expected"][0]).__name__][0]
        pattern = "|".join(re.escape(json.dumps(choice)) for choice in rules["expected"])
    elif rules["type"] in _KINDS:
        kind, pattern = _KINDS[rules["type"]]
    else:
        return None
    # Arrow cannot tell a null from an absent field, so the two must mean the same.
    return _Field(kind, pattern + "|null" * (nullable and default is None), default, rules)
