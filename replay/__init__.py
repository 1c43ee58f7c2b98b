"""The log in DuckDB: SQL, replay under other settings, and reports.

from sickbay.replay import connect

with connect() as db:
    db.sql("FROM reviews").filter("score < 0.5").aggregate("agent, count(*)").show()
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .importers import ScoreOptions, read_scores
    from .importers.history import import_scores
    from .lab.calibrate import calibrate
    from .lab.guards import replay_guards
    from .lab.history import Selection
    from .lab.incidents import Fault
    from .lab.replay import replay
    from .lab.sweep import sweep
    from .store import Store, connect
    from .store.figures import Period, digest, figures

__all__ = [
    "Fault",
    "Period",
    "ScoreOptions",
    "Selection",
    "Store",
    "calibrate",
    "connect",
    "digest",
    "figures",
    "import_scores",
    "read_scores",
    "replay",
    "replay_guards",
    "sweep",
]

_HOMES = {
    ".importers": ("ScoreOptions", "read_scores"),
    ".importers.history": ("import_scores",),
    ".lab.calibrate": ("calibrate",),
    ".lab.guards": ("replay_guards",),
    ".lab.history": ("Selection",),
    ".lab.incidents": ("Fault",),
    ".lab.replay": ("replay",),
    ".lab.sweep": ("sweep",),
    ".store": ("Store", "connect"),
    ".store.figures": ("Period", "digest", "figures"),
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that a command pays only for the part that it needs."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
