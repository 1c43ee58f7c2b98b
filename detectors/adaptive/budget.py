"""From the budget of false isolations to the evidence that isolates."""

import numpy as np

from ..compiler import kernel
from ..records import Record
from .baseline import BROKEN, LOW, expected

CHANNEL_FIELDS = {
    "limit": float,
    "watch": float,
    "strictness": float,  # how much tighter the budget is than one in a thousand, as a logarithm
    "margin": float,
    "paced": np.int64,
    "timed_scores": float,
    "timed_seconds": float,
    "last_time": float,
}

HOUR, DAY = 3600.0, 86_400.0
WEEK, MONTH = 7 * DAY, 30 * DAY
# Traffic drifts, and the longer a run must last with no alarm, the more drift it has to bear.
MARGIN_PER_STRICTNESS = 0.07
REFRESH_EVERY = 16


@kernel
def keep_pace(own: Record, policy: Record, time: float, signals: int) -> None:
    if not np.isnan(time):
        if own["timed_scores"] > 0:
            # Signed, so that scores out of order cancel; bounded, so that a wrong clock passes.
            own["timed_seconds"] += min(max(time - own["last_time"], -DAY), DAY)
        own["last_time"] = time
        own["timed_scores"] += 1
        if own["timed_seconds"] > WEEK:
            own["timed_seconds"] /= 2
            own["timed_scores"] /= 2
    if own["paced"] % REFRESH_EVERY == 0:
        scores_a_month = MONTH * own["timed_scores"] / max(own["timed_seconds"], HOUR)
        quiet_run = max(
            1000 / policy["false_per_1000"], signals * scores_a_month / policy["false_per_month"]
        )
        own["limit"] = quiet_run / _overshoot(own)
        own["watch"] = own["limit"] ** (2 / 3)
        own["strictness"] = max(np.log(quiet_run / 1000), 0.0)
        own["margin"] = MARGIN_PER_STRICTNESS * own["strictness"]
    own["paced"] += 1


@kernel
def _overshoot(own: Record) -> float:
    """Rare lows carry the evidence past its limit in a leap, so a limit of N lasts over N scores.

    Where lows are common it creeps, and errors in the baseline use up the little overshoot left.
    """
    rate = expected(own, LOW, own["peers_low"], own["peers_low_weight"])
    if own["counts"][BROKEN] > 0:
        rate += expected(own, BROKEN, own["peers_broken"], own["peers_broken_weight"])
    return max(min(max(1.47 - 1.3 * rate, 0.9), 1.37), min(0.015 / rate, 2.0))
