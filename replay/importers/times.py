"""Cells as moments. A time with no zone is in UTC, and a date that reads two ways is refused."""

import calendar
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...streams.errors import BadInput
from .options import DateOrder
from .table import Array, Cells
from .values import NUMBER, numbers, text

_UTC = pa.timestamp("us", "UTC")
_NOT_A_TIME = "is not a time that can be read; write it as 2026-03-14 09:30:00"

_PARTS = (
    r"(?i)^(?P<date>.+?)(?:(?:T|,?\s+(?:at\s+)?)"
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"[\s\pZ]*(?P<half>[AP]M)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>[01]?\d)(?::?(?P<zone_minute>[0-5]\d))?)?)?$"
)
_FILLERS = {
    *(name.lower() for name in (*calendar.day_name, *calendar.day_abbr)),
    *("st", "nd", "rd", "th", "of", "年", "月", "日", "년", "월", "일"),
}
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERED_DATES: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class TimeReader:
    """Reads one file's times. It learns the order of day and month from a date such as 14/03."""

    def __init__(self, order: DateOrder | None) -> None:
        self._order = order

    def __call__(self, cells: Cells) -> Array:
        if pa.types.is_timestamp(cells.values.type) or pa.types.is_date(cells.values.type):
            return cells.values.cast(_UTC, safe=False)
        written = text(cells)
        # A cast that fails is slow, so each is tried on one value first.
        first = written.drop_null()[:1]
        for form in (_UTC, pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                first.cast(form)
                return written.cast(form).cast(_UTC)
        if re.fullmatch(NUMBER, str(first[0]), re.I) and float(str(first[0])) >= 1e9:
            return _since_1970(cells)
        return self._spelled_out(cells, written)

    def _spelled_out(self, cells: Cells, written: Array) -> Array:
        parts = pc.extract_regex(written, _PARTS)

        def part(name: str) -> Array:
            return pc.struct_field(parts, name)

        def number(name: str) -> np.ndarray:
            digits = pc.utf8_lpad(pc.replace_substring(part(name), ",", "."), 1, "0")
            return digits.cast(pa.float64()).fill_null(0).to_numpy()

        def says(name: str, word: str) -> np.ndarray:
            said = pc.equal(pc.ascii_upper(part(name)), pa.scalar(word))
            return said.fill_null(False).to_numpy(zero_copy_only=False)

        days = self._days(cells, part("date"))
        cells.refuse(pc.and_(written.is_valid(), days.is_null()), _NOT_A_TIME)
        hour = number("hour")
        hour = np.select(
            [says("half", "AM"), says("half", "PM")], [hour % 12, hour % 12 + 12], hour
        )
        zone = (60 * number("zone_hour") + number("zone_minute")) * np.where(
            says("sign", "-"), -1, 1
        )
        seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
        return pc.add(days, pa.array(np.round(seconds * 1e6).astype("timedelta64[us]")))

    def _days(self, cells: Cells, dates: Array) -> Array:
        distinct = pc.unique(dates).drop_null()
        spelled = cast(list[str], distinct.to_pylist())
        readings = {order: [_day(each, order) for each in spelled] for order in _ORDERED_DATES}
        if not self._order and readings["day-first"] != readings["month-first"]:
            misses = {order: days.count(None) for order, days in readings.items()}
            if misses["day-first"] != misses["month-first"]:
                self._order = min(misses, key=misses.__getitem__)
            elif all("." in each for each in spelled):
                self._order = "day-first"
            else:
                unclear = next(
                    each for each, *days in zip(spelled, *readings.values(), strict=True)
                    if days[0] != days[1]
                )  # fmt: skip
                why = "could have the day or the month first; add --dates day-first or month-first"
                cells.refuse(pc.equal(dates, pa.scalar(unclear)), why)
        days = pa.array(readings[self._order or "day-first"], _UTC)
        return days.take(pc.index_in(dates, distinct))


def times(cells: Cells, order: DateOrder | None) -> Array:
    return TimeReader(order)(cells)


def parse_time(written: str, order: DateOrder | None = None) -> datetime:
    """A time as in a file, or as so long ago: `30m`, `12h`, `7d` or `2w`."""
    if ago := re.fullmatch(r"(\d{1,4})\s*([mhdw])", written.strip().lower()):
        return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    with suppress(BadInput):
        if moment := times(Cells(Path(), "", pa.array([written]), pa.array([1])), order)[0].as_py():
            return moment
    raise BadInput(f"write the time {written!r} as 2026-03-14, '2026-03-14 09:30', 12h or 7d")


def _day(written: str, order: DateOrder) -> datetime | None:
    if re.fullmatch(r"\d{8}", written):
        written = f"{written[:4]} {written[4:6]} {written[6:]}"
    words = re.findall(r"\d+|[^\W\d]+|:", written.lower())
    spaced = " ".join("sep" if word == "sept" else word for word in words if word not in _FILLERS)
    for form in _PLAIN_DATES + _ORDERED_DATES[order]:
        with suppress(ValueError):
            return datetime.strptime(spaced, form).replace(tzinfo=UTC)
    return None


def _since_1970(cells: Cells) -> Array:
    """From 2001 to 2096, a count of seconds, milli-, micro- or nanoseconds shows its own unit."""
    counts = numbers(cells)
    known = counts.fill_null(1e9).to_numpy().clip(1)
    seconds = known / 1000 ** (np.log10(known) // 3 - 3).clip(0, 3)
    cells.refuse(pa.array((seconds < 1e9) | (seconds > 4e9)), _NOT_A_TIME)
    missing = counts.is_null().to_numpy(zero_copy_only=False)
    return pa.array(np.round(seconds * 1e6).astype(np.int64), _UTC, mask=missing)
