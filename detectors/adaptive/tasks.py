"""How the group did on its latest tasks, so that a task which all found hard is discounted."""

import numpy as np

from ..compiler import kernel
from ..records import ABSENT, Record

SLOTS = 128
GROUP_FIELDS = {
    "task_keys": (np.int64, SLOTS),
    "task_totals": (float, SLOTS),
    "task_scores": (np.int32, SLOTS),
}


@kernel
def key(score: Record, channel: Record) -> int:
    return ABSENT if score["task"] == ABSENT else score["task"] ^ channel["signal"]


@kernel
def scores_on(shared: Record, task: int) -> tuple[float, int]:
    """The sum of the standard scores on a task, and their number."""
    slot = task % SLOTS
    if task == ABSENT or shared["task_keys"][slot] != task:
        return 0.0, 0
    return shared["task_totals"][slot], int(shared["task_scores"][slot])


@kernel
def add(shared: Record, task: int, z: float) -> None:
    total, scores = scores_on(shared, task)
    slot = task % SLOTS
    shared["task_keys"][slot] = task
    shared["task_totals"][slot] = total + z
    shared["task_scores"][slot] = scores + 1
