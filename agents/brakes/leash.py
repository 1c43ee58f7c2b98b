"""One run's guards: the kill switch, steps, loops and cost."""

from __future__ import annotations

import threading
from collections.abc import Generator, Hashable
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn, SupportsFloat

from ...detectors.guards import over_cost, over_steps
from ...detectors.loops import Call, LoopWatch
from ...streams.brakes.kills import describe_kill
from ...streams.errors import BadInput
from ...streams.events.brakes import GuardStop
from ..stops import Interruption, RunStopped

if TYPE_CHECKING:
    from ..context import Step
    from .hub import Brakes


@dataclass
class Cost:
    dollars: float
    """At first the amount that is reserved. Set it to the true cost once that is known."""


class Leash:
    """A stop holds: code that catches it meets it again at its next step, tool or model call."""

    def __init__(self, brakes: Brakes, run: str) -> None:
        self._brakes = brakes
        self._run = run
        self._lock = threading.Lock()
        self._watches: dict[object, LoopWatch] = {}
        self._observed: set[str] = set()
        self._asked: set[Hashable] = set()
        self._reserved = 0.0
        self.stop: Interruption | None = None
        self.steps = 0
        self.spent = 0.0

    def check(self, step: Step | None, tool: str | None = None) -> None:
        """Raises if the run has been stopped, or a kill covers this place."""
        if self.stop:
            raise self.stop.with_traceback(None)
        switch = self._brakes.switch
        if switch.in_force:
            agents = [each.agent for each in step.lineage()] if step else []
            if kill := switch.stops(self._brakes.group, self._run, agents, tool):
                self.halt("killed", describe_kill(kill), step, tool)

    def has_asked(self, request: Hashable) -> bool:
        """Asking again about one approval is neither another step nor a repeat."""
        with self._lock:
            is_known = request in self._asked
            self._asked.add(request)
        return is_known

    def count_step(self, step: Step | None, tool: str | None = None) -> None:
        with self._lock:
            self.steps += 1
            finding = over_steps(self.steps, self._brakes.guards(step).max_steps)
        if finding:
            self.limit("step_limit_exceeded", finding, step, tool)

    def watch(self, call: Call, step: Step | None) -> None:
        guards = self._brakes.guards(step)
        rules = (
            guards.repeats,
            guards.longest_cycle,
            guards.resource_repeats,
            guards.steps_without_progress,
        )
        with self._lock:
            if rules not in self._watches:
                self._watches[rules] = LoopWatch(*rules)
            finding = self._watches[rules].see(call)
        if finding:
            self.limit("loop_detected", finding, step, call.tool)

    @contextmanager
    def spending(self, at_most: float, step: Step | None) -> Generator[Cost]:
        """Reserves first, so that calls made at the same time cannot all pass one check."""
        at_most = as_dollars(at_most)
        cost = Cost(at_most)
        # Nobody waits for a probe, which may outlast its run, so only the day pays for it.
        is_the_runs = step is None or step.mode in ("live", "takeover")
        own = at_most if is_the_runs else 0
        with self._lock:
            self._reserved += own
            total = round(self.spent + self._reserved, 9)
        refusal = over_cost(total, self._brakes.guards(step).cost_per_run) if own else None
        wallet, settle, paid = self._brakes.wallet(step), None, 0.0
        regardless = self._brakes.mode != "enforce"
        try:
            if wallet and (regardless or not refusal):
                settle, daily = wallet.reserve(at_most, regardless=regardless)
                refusal = refusal or daily
            if refusal:
                self.limit("cost_limit_exceeded", refusal, step)
            paid = at_most
            try:
                yield cost
            finally:
                paid = as_dollars(cost.dollars)
        finally:
            with self._lock:
                self._reserved -= own
                self.spent += paid if is_the_runs else 0
            if settle:
                settle(paid)

    def limit(self, reason: str, message: str, step: Step | None, tool: str | None = None) -> None:
        """Stops the run or, in `observe` mode, notes once that it would have."""
        if self._brakes.mode == "enforce":
            self.halt(reason, message, step, tool)
        if reason not in self._observed:
            self._observed.add(reason)
            self.note(reason, message, step, tool, enforced=False)

    def halt(self, reason: str, message: str, step: Step | None, tool: str | None) -> NoReturn:
        stop = RunStopped(reason, f"run {self._run} was stopped: {message}")
        if step and step.mode not in ("live", "takeover"):
            raise stop  # This ends the probe, and not the run that it came from.
        with self._lock:
            is_first, self.stop = self.stop is None, self.stop or stop
        if is_first:
            self.note(reason, message, step, tool)
        raise self.stop

    def note(
        self,
        reason: str,
        message: str,
        step: Step | None,
        tool: str | None = None,
        *,
        enforced: bool = True,
    ) -> None:
        if enforced or self._brakes.mode != "off":
            stop = GuardStop(
                group=self._brakes.group,
                time=datetime.now(UTC),
                run=self._run,
                reason=reason,
                message=message,
                step=step.number if step else None,
                role=step.role if step else None,
                tool=tool,
                enforced=enforced,
            )
            self._brakes.client.send(stop)


def as_dollars(amount: object) -> float:
    if not (isinstance(amount, SupportsFloat) and 0 <= float(amount) <= 1e9):
        raise BadInput(f"a cost must be from 0 to a billion dollars, not {amount!r}")
    return float(amount)
