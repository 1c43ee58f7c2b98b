"""What a model call costs. The prices are bundled with genai-prices, so nothing is fetched."""

from collections.abc import Mapping
from functools import cache

from ...streams.forks import unforked
from ...streams.outage import logger
from ...streams.settings.brakes import Price
from ..models import Call

_TOKENS_AROUND_A_MESSAGE = 8
# English takes about four bytes a token. A reservation should err on the high side.
_BYTES_A_TOKEN = 2


def price(call: Call, inputs: int, outputs: int, own: Mapping[str, Price]) -> float | None:
    """In US dollars, or None where the price is unknown."""
    if given := own.get(call.model):
        return (inputs * given.input + outputs * given.output) / 1e6
    if call.simulated:
        return 0
    # What a provider charges for a model says nothing of the same model on one's own machine.
    if call.provider == "ollama":
        return None
    if not _is_listed(call.model):
        _say_unknown(call.model)
        return None
    return _listed_price(call.model, inputs, outputs)


def prompt_tokens_at_most(call: Call) -> int:
    sizes = [len(message["content"].encode(errors="replace")) for message in call.request.messages]
    if schema := call.request.schema:
        sizes.append(len(str(schema.model_json_schema())))
    return sum(size // _BYTES_A_TOKEN + _TOKENS_AROUND_A_MESSAGE for size in sizes)


def unknown_price(model: str) -> str:
    return (
        f"the price of {model} is not known; give it in dollars a million tokens, as in "
        f'[guards.prices] "{model}" = {{input = 0, output = 0}}'
    )


def _listed_price(model: str, inputs: int, outputs: int) -> float:
    with unforked():
        from genai_prices import Usage, calc_price
    return float(calc_price(Usage(input_tokens=inputs, output_tokens=outputs), model).total_price)


@cache
def _is_listed(model: str) -> bool:
    """A model that is listed with no price is not thereby free."""
    try:
        return _listed_price(model, 1000, 1000) > 0
    except LookupError:
        return False


@cache
def _say_unknown(model: str) -> None:
    logger.warning("sickbay: calls are left out of costs, as %s", unknown_price(model))
