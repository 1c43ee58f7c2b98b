"""Fills the templates. Jinja escapes every value, so text from agents stays text."""

import json
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..replay.lab.report import render_chart
from ..replay.lab.report.text import counted, percent, show
from ..streams.alerts.bodies import link
from ..streams.brakes.keyed import moment
from ..streams.brakes.kills import describe_kill
from ..streams.links import path_of
from .assets import STATIC

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


def _exact(value: object) -> str:
    """As JSON, with characters spelled out that are invisible or could reorder what is read."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    text = re.sub(r"\\.", lambda escape: escape[0] + "\n" * (escape[0] == r"\n"), text)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def _readable(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _distance(time: datetime) -> str:
    """From now, either way, as in `5 min`."""
    seconds = abs((datetime.now(UTC) - time).total_seconds())
    unit, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("s", 1))
    return f"{seconds // size:.0f} {unit}"


def _lasting(seconds: float) -> str:
    return f"{show(round(1000 * seconds, 1))} ms" if seconds < 1 else f"{show(seconds)} s"


def _clock(time: datetime) -> str:
    return time.astimezone(UTC).time().isoformat("milliseconds")


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _query(**values: object) -> str:
    return "?" + urlencode({name: value for name, value in values.items() if value})


_TEMPLATES = Environment(
    loader=PackageLoader(__package__ or ""),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_HELPERS: dict[str, Any] = {
    "alert_link": link,
    "chart": render_chart,
    "clock": _clock,
    "counted": counted,
    "describe_kill": describe_kill,
    "distance": _distance,
    "exact": _exact,
    "lasting": _lasting,
    "moment": moment,
    "path": path_of,
    "percent": percent,
    "query": _query,
    "readable": _readable,
    "show": show,
    "static": STATIC,
    "words": _words,
    "zip": zip,
}
_TEMPLATES.globals.update(_HELPERS)  # pyright: ignore[reportUnknownMemberType]
