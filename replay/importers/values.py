"""Cells as names and numbers. What cannot be read is refused with its place, never guessed."""

from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from .table import Array, Cells

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"

_NOTHING = pa.array(["na", "n/a", "null", "none"])
_WORDS = pa.array(["false", "true", "fail", "pass"])
_WORD_VALUES = pa.array(["0", "1", "0", "1"])


def text(cells: Cells) -> Array:
    """Trimmed, with accents in one spelling. A blank is null."""
    if pa.types.is_nested(cells.values.type):
        cells.refuse_at(0, "is not a single value")
    values = pc.utf8_trim_whitespace(cells.values.cast(pa.string()))
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        values = pc.utf8_normalize(values, "NFC")  # pyright: ignore[reportAttributeAccessIssue]
    if pc.any(pc.starts_with(values, '"')).as_py():
        # Quotes after a space, or doubled by an exporter, outlive the parser.
        values = pc.replace_substring_regex(values, r'^"([^"]*)"$', r"\1")
    blank = pc.equal(values, pa.scalar(""))
    return cast(Array, pc.if_else(blank, None, values) if pc.any(blank).as_py() else values)


def names(cells: Cells) -> Array:
    values = text(cells)
    lengths = pc.call_function("utf8_length", [values])
    cells.refuse(pc.greater(lengths, pa.scalar(256)), "is over 256 characters long")
    return values


def numbers(cells: Cells) -> Array:
    """Also reads decimal commas, and true and false. A blank is null."""
    values = cells.values
    # As a double, a single's 0.85 would be 0.8500000238.
    if pa.types.is_float32(values.type) or pa.types.is_string(values.type):
        values = text(cells)
    try:
        # A cast that fails is slow, so it is tried on a few values first.
        values[:1000].cast(pa.float64(), safe=False)
        values = values.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        values = _written_numbers(cells)
    cells.refuse(pc.invert(pc.is_finite(values)), "is not a number; leave a missing one blank")
    return values


def _written_numbers(cells: Cells) -> Array:
    written = pc.replace_substring(pc.ascii_lower(text(cells)), ",", ".")
    written = cast(Array, pc.if_else(pc.is_in(written, _NOTHING), None, written))
    written = pc.coalesce(_WORD_VALUES.take(pc.index_in(written, _WORDS)), written)
    wrong = pc.invert(pc.match_substring_regex(written, NUMBER))
    cells.refuse(wrong, "is not a number; leave a missing one blank")
    return written.cast(pa.float64())
