"""Who holds a run that has been suspended, and which pages its journal has."""

from typing import Literal

from .base import Count, Event, Name
from .inbox import Seconds


class JournalEvent(Event):
    run: Name
    call: Name
    """A digest of the workflow's name and input."""
    journal: Name
    """Tells this run from an earlier one with the same id and input."""
    turn: Count
    """How often the run has been resumed."""
    holder: Name


class RunHeld(JournalEvent):
    """Takes a run, or keeps it for `seconds` more. The first in the log wins each turn."""

    type: Literal["run_held"] = "run_held"
    workflow: Name
    seconds: Seconds
    page: Name | None = None
    """The sealed part that this adds to the journal."""


class RunReleased(JournalEvent):
    type: Literal["run_released"] = "run_released"
    waits_for: Name | None = None
    """A case. With none, the run is over."""
