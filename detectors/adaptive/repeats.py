"""A user who asks one hard question five times is one piece of evidence, not five."""

import numpy as np

from ..compiler import kernel
from ..records import ABSENT, Record

SLOTS = 256
CHANNEL_FIELDS = {
    "seen_tags": (np.int16, SLOTS),
    "seen_skips": (np.int8, SLOTS),
    "seen_passes": (np.int8, SLOTS),
}

# Even an endless session must be able to show a drop.
COUNTS_AGAIN_AFTER = 15
# An input that has gone well this often is not hard, so a failure on it is news.
KNOWN_EASY_AFTER = 3


@kernel
def is_repeat(own: Record, score: Record, passed: bool) -> bool:
    same_session = score["session"] != ABSENT and _is_recent(own, score["session"], False)
    same_input = score["input"] != ABSENT and _is_recent(own, score["input"], passed)
    return same_session or same_input


@kernel
def _is_recent(own: Record, key: int, passed: bool) -> bool:
    slot, tag = key % SLOTS, key // SLOTS % 32_767 + 1
    if own["seen_tags"][slot] != tag:
        own["seen_tags"][slot], own["seen_skips"][slot] = tag, 0
        own["seen_passes"][slot] = passed
        return False
    if own["seen_passes"][slot] >= KNOWN_EASY_AFTER:
        return False
    own["seen_passes"][slot] += passed
    own["seen_skips"][slot] = (own["seen_skips"][slot] + 1) % (COUNTS_AGAIN_AFTER + 1)
    return own["seen_skips"][slot] != 0
