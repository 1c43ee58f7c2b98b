"""Detectors by name. A name in the log can only pick code that the local settings have listed."""

import hashlib
import importlib.util
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ...detectors.adaptive import ADAPTIVE
from ...detectors.machine import Detector
from ...detectors.none import NONE
from ...detectors.peer import PEER
from ...detectors.window import WINDOW
from ..errors import BadSettings

BUILT_IN = {"adaptive": ADAPTIVE, "window": WINDOW, "peer": PEER, "none": NONE}


def catalog(own: Mapping[str, Path]) -> dict[str, Detector]:
    """The built-in detectors and those of the `detectors` setting."""
    return BUILT_IN | {name: _load(path.resolve()) for name, path in own.items()}


@cache
def _load(path: Path) -> Detector:
    # Numba's cache finds functions again by their module's name, so it must be stable.
    name = f"sickbay_detector_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not (path.is_file() and spec and spec.loader):
        raise BadSettings(f"{path} is not a Python file; correct its path under [detectors]")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    detector = getattr(module, "DETECTOR", None)
    if not isinstance(detector, Detector):
        raise BadSettings(f"{path} must set DETECTOR = Detector(...); see docs/detection.md")
    return detector
