"""Daily budgets that many processes share, each spending from a slice that it holds."""

from datetime import date
from typing import Literal

from ..events.base import Event, Value
from ..events.brakes import SliceGranted, SliceRequested
from ..fold import Logged
from ..topics import BUDGETS
from .keyed import KeyedFold, later, moment

MICRO = 1_000_000
"""Amounts are whole millionths of a dollar, so that sums are exact."""

_MAX_HOLDERS = 1000
_CLOCK_SKEW_SECONDS = 300


class Holding(Value):
    turn: int
    amount: int


class Day(Value):
    holdings: dict[str, Holding] = {}
    """The holder that asked last comes last."""
    forgotten: int = 0
    """Held by processes that were silent for longest. Should one return, it is counted twice."""


class Pool(Value):
    v: Literal[1] = 1
    days: dict[date, Day] = {}


class BudgetProcessor(KeyedFold[Pool]):
    name = "budgets"
    topic = BUDGETS
    state_type = Pool

    def step(self, state: Pool | None, logged: Logged) -> tuple[Pool | None, list[Event | str]]:
        request = logged.event
        assert isinstance(request, SliceRequested)
        first, last = (
            moment(later(logged.appended, side * _CLOCK_SKEW_SECONDS)).date() for side in (-1, 1)
        )
        if not first <= request.day <= last:
            wrong = f"this machine says it is {request.day}, and the log {last}; set the clock"
            return state, [_reply(request, 0, wrong)]
        days = {when: day for when, day in (state or Pool()).days.items() if when >= first}
        days[request.day], replies = _grant(days.get(request.day, Day()), request)
        return Pool(days=days), [*replies]


def _grant(day: Day, request: SliceRequested) -> tuple[Day, list[SliceGranted]]:
    others = dict(day.holdings)
    own = others.pop(request.holder, None)
    if own and request.turn <= own.turn:
        return day, []
    room = request.limit - day.forgotten - sum(holding.amount for holding in others.values())
    if request.needs <= room:
        # Slices shrink as the budget runs out, so that idle processes do not sit on its end.
        spare = min(request.wants - request.needs, (room - request.needs) // 8)
        amount, refusal = max(request.keeps, request.needs + spare), None
    else:
        amount = request.keeps
        refusal = f"too little is left of today's guards.cost_per_day of ${request.limit / MICRO:g}"
    forgotten = day.forgotten
    if len(others) >= _MAX_HOLDERS:
        forgotten += others.pop(next(iter(others))).amount
    holdings = others | {request.holder: Holding(turn=request.turn, amount=amount)}
    return Day(holdings=holdings, forgotten=forgotten), [_reply(request, amount, refusal)]


def _reply(request: SliceRequested, holds: int, refusal: str | None) -> SliceGranted:
    return SliceGranted(group=request.group, id=request.id, holds=holds, refusal=refusal)
