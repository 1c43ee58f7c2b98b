"""Which of a role's agents serves a run, and which are probed or tried beside it."""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..streams.events.health import Route
from .context import Run
from .link import Link
from .role import Member, Role


class Assignment(NamedTuple):
    """An agent, with its route as a run found it."""

    member: Member
    route: Route | None
    epoch: int | None

    @property
    def in_service(self) -> bool:
        return self.route is None or self.route.serving

    @property
    def pinned(self) -> bool:
        return self.route is not None and self.route.pinned

    @property
    def settled(self) -> bool:
        return self.route is not None and self.route.serving and self.route.settled

    @property
    def threshold(self) -> float:
        if self.route:
            return self.route.threshold
        health = self.member.health
        return 0.5 if health.detector == "adaptive" else health.threshold


@dataclass(frozen=True, slots=True)
class Plan:
    order: list[Assignment]
    """The first serves. The others can take over."""
    probes: list[Assignment]
    trial: Assignment | None = None
    on_probation: bool = False
    """The first is isolated, and this run is its live trial."""


class Router:
    """Routes one role."""

    def __init__(self, role: Role, link: Link) -> None:
        self._role = role
        self._link = link
        self._runs_in_isolation: dict[str, tuple[int | None, Iterator[int]]] = {}
        self._has_planned = False

    def plan(self, run: Run) -> Plan:
        everyone = self._everyone(run)
        if self._link.mode == "enforce":
            plan = self._enforced(everyone, run.id)
        else:
            plan = Plan(everyone[:1], [], self._trial(everyone))
        self._has_planned = True
        return plan

    def plan_offstage(self, run: Run) -> Plan:
        """For a role that a probe or a judge calls, which is not one of the role's own runs."""
        everyone = self._everyone(run)
        order = self._in_service(everyone) if self._link.mode == "enforce" else everyone
        return Plan(order[:1], [])

    def _everyone(self, run: Run) -> list[Assignment]:
        return [Assignment(each, *run.standing(each.name)) for each in self._role.members]

    def _in_service(self, everyone: list[Assignment]) -> list[Assignment]:
        return [each for each in everyone if each.in_service] or self._least_bad_first(everyone)

    def _enforced(self, everyone: list[Assignment], run: str) -> Plan:
        order = self._in_service(everyone)
        benched = [each for each in everyone if not each.in_service and each is not order[0]]
        probes: list[Assignment] = []
        for each in benched:
            if each.pinned or not each.member.review.enabled:
                continue
            if each.member.probe:
                probes += [each] if self._probe_is_due(each, run) else []
            elif not self._role.live_trials:
                self._waits_for_operator(each)
            elif lot(run, each.member.name) < self._role.live_trials:
                return Plan([each], probes, on_probation=True)
        tries = self._role.review.attempts if self._role.pure else 1
        return Plan(order[:tries], probes, self._trial(order))

    def _trial(self, order: list[Assignment]) -> Assignment | None:
        if not (self._role.pure and order[0].route and order[0].route.trial):
            return None
        return next((each for each in order[1:] if each.in_service), None)

    def _probe_is_due(self, isolated: Assignment, run: str) -> bool:
        name, every = isolated.member.name, isolated.member.health.probe_every
        epoch, runs = self._runs_in_isolation.get(name, (None, None))
        if runs is None or epoch != isolated.epoch:
            # A new process joins the cadence anywhere, or short-lived ones would never probe.
            runs = itertools.count(1 if self._has_planned else int(lot(run, name) * every))
            self._runs_in_isolation[name] = (isolated.epoch, runs)
        return next(runs) % every == 0

    def _least_bad_first(self, everyone: list[Assignment]) -> list[Assignment]:
        """One that an operator took out serves only if nothing else is left."""
        ranked = sorted(everyone, key=lambda each: -each.route.level if each.route else 0)
        order = [each for each in ranked if not each.pinned] or ranked[:1]
        best = order[0]
        name, role = best.member.name, self._role.name
        if len(everyone) == 1:
            self._alert("no_standby", best, f"{name} is isolated but has no standby, so it serves.")
        else:
            message = f"Every agent of {role} is isolated, so the least bad, {name}, serves."
            self._alert("all_isolated", best, message)
        return order

    def _waits_for_operator(self, isolated: Assignment) -> None:
        message = (
            f"{isolated.member.name} is isolated and cannot be probed, as its role is not pure and "
            "has no probe function. It waits for an operator to restore it."
        )
        self._alert("waits_for_operator", isolated, message)

    def _alert(self, kind: str, about: Assignment, message: str) -> None:
        """Once for each isolation, however many processes notice it."""
        self._link.alert(kind, message, agent=about.member.name, occasion=about.epoch)


def lot(*names: str) -> float:
    """From 0 to 1, evenly spread, and the same in every process."""
    digest = hashlib.blake2b("\0".join(names).encode(), digest_size=8).digest()
    return int.from_bytes(digest) / 2**64
