"""This process's slice of a daily budget. Within the slice, spending asks nobody."""

import math
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from ...streams.brakes.budgets import MICRO
from ...streams.brakes.tail import ask
from ...streams.client import Client
from ...streams.errors import LogUnavailable
from ...streams.events.brakes import SliceGranted, SliceRequested

_SLICES = 50
_QUIET_SECONDS = 2.0


@dataclass
class _Slice:
    day: date
    holder: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    turn: int = 0
    holds: int = 0
    used: int = 0
    """Spent, or reserved for calls that have not ended."""


class Wallet:
    """Safe across threads. A forked child makes its own."""

    def __init__(self, client: Client, group: str, pool: str, dollars: float) -> None:
        self._client = client
        self._group = group
        self._pool = pool
        self._limit = round(dollars * MICRO)
        self._lock = threading.Lock()
        self._slice = _Slice(_today())
        self._refused = (0.0, 0, "")
        client.before_close(self._give_back)

    def reserve(
        self, dollars: float, *, regardless: bool
    ) -> tuple[Callable[[float], None], str | None]:
        """A function that settles at the true cost, and why the budget refuses, if it does.

        A refused amount is not reserved, unless it will be spent `regardless`.
        """
        amount = _micros(dollars)
        with self._lock:
            if self._slice.day != _today():
                self._slice = _Slice(_today())
            own = self._slice
            needs = own.used + amount
            refusal = self._extend(own, needs) if amount and needs > own.holds else None
            amount = 0 if refusal and not regardless else amount
            own.used += amount

        def settle(cost: float) -> None:
            with self._lock:
                own.used += _micros(cost) - amount

        return settle, refusal

    def _extend(self, own: _Slice, needs: int) -> str | None:
        until, refused_need, refusal = self._refused
        if time.monotonic() < until and needs >= refused_need:
            return refusal
        request = self._request(own, max(own.holds, own.used), needs, self._limit // _SLICES)
        try:
            reply = ask(self._client.log, request, self._client.settings.approvals.monitor_seconds)
            assert isinstance(reply, SliceGranted)
            if not reply.refusal:
                own.holds = reply.holds
                return None
            refusal = reply.refusal
        except LogUnavailable as error:
            refusal = f"this process has spent its slice of the daily budget, and {error}"
        self._refused = (time.monotonic() + _QUIET_SECONDS, needs, refusal)
        return refusal

    def _give_back(self) -> None:
        with self._lock:
            own = self._slice
            if own.turn:
                own.holds = own.used
                self._client.send(self._request(own, own.used, own.used, 0))

    def _request(self, own: _Slice, keeps: int, needs: int, more: int) -> SliceRequested:
        own.turn += 1
        return SliceRequested(
            group=self._group,
            pool=self._pool,
            day=own.day,
            limit=self._limit,
            holder=own.holder,
            turn=own.turn,
            keeps=keeps,
            needs=needs,
            wants=needs + more,
        )


def _micros(dollars: float) -> int:
    # Rounded first, or the float 0.07 would cost a millionth more than seven cents.
    return math.ceil(round(dollars * MICRO, 3))


def _today() -> date:
    return datetime.now(UTC).date()
