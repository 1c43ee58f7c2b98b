"""Seeded orders of votes, timeouts, copies, forgeries, crashes and restarts, in every mode.

What should happen is worked out here, apart from the product's rules.
"""

import contextlib
import itertools
import random

import pytest
from support.brakes import FINANCE
from support.logs import records

from sickbay.agents import ActionRejected, Interruption, Suspended, without_waiting
from sickbay.agents.brakes.workflows import Workflow
from sickbay.streams.brakes.desk import Desk
from sickbay.streams.events.inbox import CaseChanged, Vote
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring
from sickbay.streams.topics import INBOX, Message, message

pytestmark = pytest.mark.parametrize("mode", ["enforce", "observe", "off"])

# "g" is the requester.
VOTERS = [("a", "finance"), ("b", "finance"), ("c", "legal"), ("d", "ops"), ("g", "ops")]
MOVES = ["approve"] * 6 + ["call"] * 4 + ["deny", "wait", "copy", "forge", "restart"]


def undo(effect, dry_run):
    pass


class Crash(BaseException):
    """Nothing of the product's handles it as an error."""


class Ballot:
    """Plays the people and the faults around one approval, and keeps its expected state."""

    def __init__(self, case, rng, clock):
        self.state = "pending"
        self._case, self._rng, self._clock = case, rng, clock
        self._quorum = {"high": 1, "critical": 2}[case.request.impact]
        self._roles, self._seconds_left = set(), 300

    def play(self, move, log):
        case, (by, role) = self._case, self._rng.choice(VOTERS)
        about = case.request.model_dump(include={"group", "case_id", "run", "digest"})
        vote = Vote(**about, opened=case.opened, by=by, role=role, approve=move != "deny")
        if move in ("approve", "deny"):
            log.append([message(Keyring(load_settings()).sign(vote))])
            self._count(vote)
        elif move == "wait":
            self.wait(self._rng.choice([110, 410, 4000]))
        elif move == "copy":
            own = [record for record in records(log, INBOX) if record[0] == case.id.encode()]
            log.append([Message(INBOX, *self._rng.choice(own)) for _ in range(3)])
        elif move == "forge":
            strangers = Keyring(load_settings(signing_key="stranger.key")).sign(vote)
            news = {"kind": "approval", "state": "approved", "revision": 9, "waited": 0}
            change = CaseChanged(group="g", case_id=case.id, run="r", **news)
            log.append([message(event) for event in (vote, strangers, change)])

    def wait(self, seconds):
        self._clock.ahead += seconds
        self._seconds_left -= seconds
        if self._seconds_left <= 0 and self.state in ("pending", "approved"):
            self.state = "expired"

    def _count(self, vote):
        if not vote.approve and self.state in ("pending", "approved"):
            self.state = "denied"
        elif self.state == "pending" and vote.by != "g" and vote.role not in self._roles:
            self._roles.add(vote.role)
            is_enough = len(self._roles) == self._quorum
            self.state, self._seconds_left = ("approved", 3600) if is_enough else ("pending", 600)


def test_a_call_that_is_made_again_runs_only_if_approved_and_only_once(new_bay, clock, mode):
    ran, bay, endings = [], new_bay(mode=mode), set()
    for seed in range(30):
        rng = random.Random(f"{mode}{seed}")
        impact = rng.choice(["high", "critical"])

        def declare(bay, impact=impact):
            return bay.tool("pay", impact=impact, rollback=undo)(lambda number: ran.append(number))

        pay = declare(bay)
        ballot = Ballot(bay.request_approval(pay, {"number": seed}, seed), rng, clock)
        for move in [*rng.choices(MOVES, k=8), "call"]:
            ballot.play(move, bay.client.log)
            if move == "restart":
                bay.close()
                pay = declare(bay := new_bay(mode=mode))
            elif move == "call":
                with contextlib.suppress(Suspended, ActionRejected), without_waiting(seed):
                    pay(seed)
                ballot.state = "used" if ballot.state == "approved" else ballot.state
                assert ran.count(seed) == (ballot.state == "used"), (seed, ballot.state)
        endings.add(ballot.state)
    assert endings >= {"used", "denied", "expired"}


class Payer:
    """A program whose workflow emails, pays a reference that is new at each pass, and emails."""

    def __init__(self, new_bay, mode):
        self._new_bay = lambda: new_bay(mode=mode)
        self._references = itertools.count()
        self.done, self.crash_in, self.impact, self.bay = [], None, "high", None

    def restart(self):
        if self.bay:
            self.bay.close()
        bay = self.bay = self._new_bay()
        self.desk = Desk(bay.client)
        email = bay.tool("email", impact="medium")(lambda text: self._at(text, text))
        pay = bay.tool("pay", impact=self.impact, rollback=undo)(lambda it: self._at("pay", it))

        @bay.workflow
        def settle():
            email("hello"), self._at("before"), pay(next(self._references))
            self._at("after"), email("paid")

        self._settle = settle

    def call(self, run):
        with contextlib.suppress(Interruption, Crash), self.bay.run(run) as begun:
            self._settle()
        return begun.status

    def _at(self, place, *effect):
        self.done += effect
        if place == self.crash_in:
            raise Crash


def test_a_workflow_pays_only_what_was_approved_and_repeats_no_effect(
    new_bay, clock, mode, monkeypatch
):
    # Runs go on only when the test calls them again, so that a seed fixes the order.
    monkeypatch.setattr(Workflow, "is_ready", False)
    payer, endings = Payer(new_bay, mode), set()
    for seed in range(15):
        rng, run = random.Random(f"{mode}{seed}"), f"r{seed}"
        payer.done, payer.crash_in, payer.impact = [], None, rng.choice(["high", "critical"])
        payer.restart()
        status, case = payer.call(run), payer.desk.cases()[-1]
        ballot, reference = Ballot(case, rng, clock), payer.desk.arguments(case)["it"]

        for move in [*rng.choices(MOVES, k=10), *["finish"] * 3]:
            ballot.play(move, payer.bay.client.log)
            if move == "restart":
                payer.restart()
            elif move in ("call", "finish"):
                crashes = [None, "before", "pay", "after", "paid"] if move == "call" else [None]
                payer.crash_in = rng.choice(crashes)
                status = payer.call(run)
                if ballot.state == "approved" and payer.crash_in != "before":
                    ballot.state = "used"
                paid = [reference] * (ballot.state == "used")
                assert payer.done in (["hello", *paid], ["hello", *paid, "paid" * len(paid)]), seed
                if status != "suspended":
                    break
                ballot.wait(16)  # the lease of a process that crashed
                for doubt in payer.desk.cases(only_open=True):
                    if doubt.request.run == run and "nobody knows" in doubt.summary:
                        payer.desk.resolve(FINANCE, doubt.id, "answer")
                        endings.add("asked")
        expected = {"used": "succeeded", "pending": "suspended"}.get(ballot.state, "rejected")
        assert status == expected, (seed, ballot.state)
        endings.add(ballot.state)
    assert endings >= {"used", "denied", "expired", "asked"}
