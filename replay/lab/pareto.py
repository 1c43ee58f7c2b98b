"""The frontier of a trade between two costs."""

import math
from collections.abc import Sequence


def unbeaten(costs: Sequence[tuple[float, float]]) -> list[int]:
    """The indices of the pairs that no other beats on both, by rising first cost.

    Of equal pairs, only the earliest is kept.
    """
    frontier: list[int] = []
    best = math.inf
    for index in sorted(range(len(costs)), key=costs.__getitem__):
        if costs[index][1] < best:
            frontier.append(index)
            best = costs[index][1]
    return frontier
