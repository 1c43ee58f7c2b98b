"""What operators know to have gone wrong, so that replays can be graded against it."""

from typing import Literal

from pydantic import AwareDatetime

from .base import Event, Name


class Incident(Event):
    """A stretch in which an agent really was degraded. The latest with each `id` holds.

    It moves no route: only replays and sweeps read it.
    """

    type: Literal["incident"] = "incident"
    agent: Name | None = None
    """Without one, isolating any agent of the group counts as catching it."""
    start: AwareDatetime
    end: AwareDatetime
    note: Name | None = None
    withdrawn: bool = False
