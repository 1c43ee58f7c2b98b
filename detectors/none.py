"""`none`: only an operator isolates."""

from .compiler import kernel
from .machine import Detector
from .records import NORMAL, Group, Record


@kernel
def observe(group: Group, score: Record) -> int:
    return NORMAL


@kernel
def reset(group: Group, seat: int) -> None:
    pass


def explain(decision: Record, policy: Record) -> str:
    return "no detector is set"


NONE = Detector(observe, observe, reset, explain, reads=frozenset({"threshold", "probe_every"}))
