"""Who is sending alerts, and how far they have come."""

from typing import Literal

from .base import Count, Event, Name, Value


class Delivered(Value):
    """One destination's progress. Times are in seconds since 1970."""

    offsets: dict[Name, Count] = {}
    """By partition of the alerts topic."""
    paid_until: float = 0
    """Each message moves this on by its share of a minute, which is how the rate is limited."""
    retry_at: float = 0
    failures: Count = 0


class DeliveryTurn(Event):
    """The first record with the highest `turn` stands."""

    type: Literal["delivery_turn"] = "delivery_turn"
    turn: Count
    holder: Name | None = None
    destinations: dict[Name, Delivered] = {}
