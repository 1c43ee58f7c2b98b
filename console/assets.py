"""Styles and scripts, under a path that changes when they do, so that a browser keeps them."""

import hashlib
from pathlib import Path

from ..replay.lab.report import chart_styles

FOLDER = Path(__file__).with_name("static")

_CONTENT = chart_styles().encode() + b"".join(map(Path.read_bytes, sorted(FOLDER.iterdir())))
STATIC = f"/static/{hashlib.sha256(_CONTENT).hexdigest()[:12]}"
