"""Cells as moments. A time with no zone is in UTC."""

from contextlib import suppress

import pyarrow as pa

from .options import DateOrder
from .table import Array, Cells
from .values import text

_UTC = pa.timestamp("us", "UTC")


def times(cells: Cells, order: DateOrder | None) -> Array:
    written = text(cells)
    for form in (_UTC, pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            return written.cast(form).cast(_UTC)
    cells.refuse_at(0, "is not a time")
