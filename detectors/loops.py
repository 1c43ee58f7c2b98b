"""Tells a run that goes round in circles from one that reads, waits or works.

>>> watch = LoopWatch()
>>> [watch.see(Call("restock", "sku=7", "write")) for _ in range(3)]
[None, None, 'restock was called 3 times in a row with the same arguments']
"""

from collections import Counter, deque
from collections.abc import Hashable
from itertools import islice
from typing import Literal, NamedTuple

Kind = Literal["read", "write", "poll"]


class Call(NamedTuple):
    """Only a read's result matters, so a write can be judged before it runs."""

    tool: str
    arguments: Hashable
    kind: Kind
    result: Hashable = None
    resource: Hashable = None


class LoopWatch:
    """Sees one run's tool calls in order."""

    def __init__(
        self,
        repeats: int = 3,
        longest_cycle: int = 6,
        resource_repeats: int | None = None,
        steps_without_progress: int | None = None,
    ) -> None:
        self._repeats = repeats
        self._resource_repeats = resource_repeats
        self._steps_without_progress = steps_without_progress
        self._newest_first = deque[Call](maxlen=repeats * longest_cycle)
        # For each length of cycle, how many calls in a row have matched the one that far back.
        self._matches = [0] * longest_cycle
        self._writes = Counter[Hashable]()
        self._known = set[Hashable]()
        self._stalled = 0

    def see(self, call: Call) -> str | None:
        """The loop that this call completes, if any."""
        findings = self._cycle(call), self._same_resource(call), self._no_progress(call)
        return next(filter(None, findings), None)

    def _cycle(self, call: Call) -> str | None:
        self._matches[: len(self._newest_first)] = [
            matches + 1 if call.arguments == earlier.arguments and call.tool == earlier.tool else 0
            for matches, earlier in zip(self._matches, self._newest_first, strict=False)
        ]
        self._newest_first.appendleft(call)
        for length, matches in enumerate(self._matches, start=1):
            if matches >= length * (self._repeats - 1) and not self._excused(length):
                if length == 1:
                    times = f"{self._repeats} times in a row"
                    return f"{call.tool} was called {times} with the same arguments"
                tools = reversed([each.tool for each in islice(self._newest_first, length)])
                return f"the calls {', '.join(tools)} were repeated {self._repeats} times"
        return None

    def _excused(self, length: int) -> bool:
        """A cycle that changes nothing may be waiting for something, or learning something."""
        calls = list(islice(self._newest_first, length * self._repeats))
        kinds = {call.kind for call in calls}
        results = [call.result for call in calls]
        return "write" not in kinds and ("poll" in kinds or results[length:] != results[:-length])

    def _same_resource(self, call: Call) -> str | None:
        if not self._resource_repeats or call.kind != "write" or call.resource is None:
            return None
        self._writes[call.tool, call.resource] += 1
        if self._writes[call.tool, call.resource] < self._resource_repeats:
            return None
        return f"{call.tool} was called {self._resource_repeats} times on one resource"

    def _no_progress(self, call: Call) -> str | None:
        """Progress is a read with a new result, a write with new arguments, or a poll."""
        if not self._steps_without_progress:
            return None
        news = call.tool, call.result if call.kind == "read" else call.arguments
        self._stalled = self._stalled + 1 if news in self._known and call.kind != "poll" else 0
        self._known.add(news)
        if self._stalled < self._steps_without_progress:
            return None
        return f"{self._stalled} calls in a row brought nothing new"
