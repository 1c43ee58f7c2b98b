"""Puts a model call through the guards, and on record."""

import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import Any

from ...streams.events.runs import ModelCall
from ...streams.settings.brakes import Price
from ..context import Run, Step, current_run, current_step
from ..models import Call, ModelUnavailable, PromptTooLong
from .fingerprints import fingerprint
from .keeping import freeze, thawed
from .leash import Cost, as_dollars
from .places import current_place
from .prices import price, prompt_tokens_at_most, unknown_price


@contextmanager
def watched(call: Call) -> Generator[None]:
    """In a resumed run the journal may have the reply, and then the model is not asked."""
    run, step = current_run(), current_step()
    assert run
    run.link.brakes.learn_kills()
    run.leash.check(step)
    place = current_place.get() if call.replayable and (step is None or step.serves) else None
    visit = place and place.enter(call.model, fingerprint(call.request), repeatable=True)
    if visit and (kept := thawed(visit.entry.value)):
        (call.reply,) = kept
        yield
        return
    with _metered(call, run, step):
        yield
    if visit:
        visit.journal.change(visit.entry, state="returned", value=freeze(call.reply))


@contextmanager
def spending_on_record(at_most: float, run: Run, step: Step | None) -> Generator[Cost]:
    """What the user prices is logged as a call of the model `spend`, so that reports count it."""
    started = time.perf_counter()
    with run.leash.spending(at_most, step) as cost:
        try:
            yield cost
        finally:
            paid, seconds = as_dollars(cost.dollars), time.perf_counter() - started
            run.log(ModelCall, model="spend", cost=paid, seconds=seconds, **_place_of(step))


@contextmanager
def _metered(call: Call, run: Run, step: Step | None) -> Generator[None]:
    """A call that ends with no count of its tokens, as in a timeout, pays what it reserved."""
    leash, guards = run.leash, run.link.brakes.guards(step)
    if guards.cost_per_run is None and guards.cost_per_day is None:
        at_most = 0
    else:
        reply_tokens = call.request.max_tokens or guards.reserve_tokens
        at_most = price(call, prompt_tokens_at_most(call), reply_tokens, guards.prices)
        if at_most is None:
            leash.limit("cost_limit_exceeded", unknown_price(call.model), step)
    with leash.spending(at_most or 0, step) as cost:
        try:
            yield
        finally:
            if (known := _cost_of(call, guards.prices)) is not None:
                cost.dollars = known
            elif isinstance(call.error, ModelUnavailable | PromptTooLong):
                cost.dollars = 0
            run.log(
                ModelCall, _payloads_of(call), cost=known, **_fields_of(call), **_place_of(step)
            )


def _cost_of(call: Call, prices: Mapping[str, Price]) -> float | None:
    reply = call.reply
    if reply is None or reply.input_tokens is None or reply.output_tokens is None:
        return None
    return price(call, reply.input_tokens, reply.output_tokens, prices)


def _place_of(step: Step | None) -> dict[str, Any]:
    if step is None:
        return {}
    return {"step": step.number, "agent": step.agent, "mode": step.mode, "purpose": step.purpose}


def _fields_of(call: Call) -> dict[str, Any]:
    return {
        "model": call.model,
        "simulated": call.simulated,
        "input_tokens": call.reply and call.reply.input_tokens,
        "output_tokens": call.reply and call.reply.output_tokens,
        "error": call.error and type(call.error).__name__,
        "seconds": call.seconds,
    }


def _payloads_of(call: Call) -> dict[str, object]:
    payloads = {
        "request": call.request.messages,
        "response": call.reply and call.reply.text,
        "reasoning": call.reply and call.reply.reasoning,
        "error": call.error and str(call.error),
    }
    return {name: payload for name, payload in payloads.items() if payload is not None}
