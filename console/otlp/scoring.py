"""From an evaluation to a score."""

import math
from datetime import UTC, datetime

from ...streams.errors import BadInput
from ...streams.events.health import Review
from ...streams.settings.health import GroupHealth, Signal
from .exports import Evaluation, Origin

_VERDICTS = {"pass": True, "correct": True, "fail": False, "incorrect": False}


def review_of(evaluation: Evaluation, origin: Origin, health: GroupHealth) -> Review:
    """Raises `BadInput` with a message that is the same for all evaluations with the same fault."""
    if not (name := evaluation.name):
        raise BadInput("an evaluation has no gen_ai.evaluation.name")
    if not origin.agent:
        raise BadInput(
            f"no agent was found for an evaluation of {name!r}; export its spans here too, "
            "or set gen_ai.agent.name on it"
        )
    seconds = evaluation.nanoseconds / 1e9
    return Review(
        id=evaluation.id,
        group=origin.group,
        agent=origin.agent,
        version=origin.version,
        session=origin.session,
        task=evaluation.trace,
        time=datetime.fromtimestamp(seconds, UTC) if seconds else None,
        signal=name,
        score=None if evaluation.error else _score(evaluation, health.signal(name)),
        judged="abstained" if evaluation.error else None,
    )


def _score(evaluation: Evaluation, signal: Signal) -> float:
    if evaluation.value is None:
        passed = _VERDICTS.get((evaluation.label or "").lower())
        if passed is None:
            raise BadInput(f"an evaluation of {evaluation.name!r} has no value, nor pass or fail")
        return signal.high if passed == signal.higher_is_better else signal.low
    try:
        score = float(evaluation.value)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise BadInput(f"the value of an evaluation of {evaluation.name!r} is not a number")
    return score
