"""Actions that wait for people, outside workflows."""

import asyncio
import contextlib
import random
from dataclasses import make_dataclass
from pathlib import Path

import pytest
from support.brakes import FINANCE, FINANCE_TOO, SECURITY, stops, waiting
from support.logs import records, until
from support.supervision import result

from sickbay.agents import ActionRejected, RunStopped, Suspended, without_waiting
from sickbay.agents.calling import in_thread
from sickbay.streams.brakes.desk import Desk
from sickbay.streams.brakes.people import NotAllowed, Person
from sickbay.streams.brakes.vault import Unreadable
from sickbay.streams.errors import BadInput
from sickbay.streams.events.inbox import CaseChanged, Vote
from sickbay.streams.settings import load_settings
from sickbay.streams.signing import Keyring
from sickbay.streams.topics import ALERTS, CASES, GUARDS, INBOX, Message, message


def undo(effect, dry_run):
    pass


def attempt(tool, key="k", **arguments):
    with contextlib.suppress(Suspended, ActionRejected), without_waiting(key):
        return tool(**arguments)


async def test_an_undeclared_tool_waits_and_runs_what_was_approved(bay, desk, kind):
    send, order = bay.tool("send")(kind(lambda order: order)), {"to": "a", "password": "hunter2"}
    call = in_thread(lambda: asyncio.run(result(send(order))))
    case = waiting(desk)
    order["to"] = "somebody else"

    assert desk.arguments(case) == {"order": {"to": "a", "password": "[REDACTED]"}}
    desk.approve(FINANCE, case.id[:5])
    assert call.result(60) == {"to": "a", "password": "hunter2"}
    history = until(lambda: (changes := bay.events(CASES))[3:] and changes)
    assert [change.state for change in history] == ["pending", "approved", "claimed", "executed"]
    assert history[1].by == FINANCE.name
    assert [(a.kind, a.subject) for a in bay.events(ALERTS)] == [("approval_requested", case.id)]
    assert not any(b"hunter2" in file.read_bytes() for file in Path(".sickbay").glob("log*"))  # noqa: ASYNC240


def test_an_approval_is_for_one_use_of_one_action(bay, desk):
    send = bay.tool("send")(lambda to: to)
    desk.approve(FINANCE, bay.request_approval(send, {"to": "a"}, "k").id)
    assert [attempt(send, to=to) for to in "baa"] == [None, "a", None]
    assert until(lambda: bay.request_approval(send, {"to": "a"}, "k").state == "executed")


def test_an_approval_does_not_fit_another_class_with_the_same_fields(bay, desk):
    refund, charge = (make_dataclass(name, ["amount"]) for name in ("Refund", "Charge"))
    book = bay.tool("book")(lambda entry: "booked")
    desk.approve(FINANCE, bay.request_approval(book, {"entry": refund(5)}, "k").id)
    assert [attempt(book, entry=kind(5)) for kind in (charge, refund)] == [None, "booked"]


def test_threads_that_race_for_one_approval_run_it_once(bay, desk):
    send = bay.tool("send")(lambda: "sent")
    desk.approve(FINANCE, bay.request_approval(send, {}, "k").id)
    calls = [in_thread(lambda: attempt(send)) for _ in range(8)]
    assert [call.result(60) for call in calls].count("sent") == 1


def test_a_tool_that_raises_has_failed_and_is_not_run_again(bay, desk):
    send = bay.tool("send")(lambda: 1 / 0)
    case = desk.approve(FINANCE, bay.request_approval(send, {}, "k").id)
    with pytest.raises(ZeroDivisionError):
        attempt(send)
    assert (desk.wait(case.id, 60).state, attempt(send)) == ("failed", None)


@pytest.mark.parametrize("ending", ["denied", "expired"])
def test_a_denial_and_silence_both_reject_and_blame_no_agent(bay, desk, clock, ending):
    send = bay.tool("send", impact="low", irreversible=True)(lambda: pytest.fail("it ran"))
    call = in_thread(bay.role("agent")(lambda: send()))
    case = waiting(desk)
    if ending == "denied":
        desk.reject(FINANCE, case.id, "wrong address")
    else:
        clock.ahead = 300

    with pytest.raises(ActionRejected, match=r"finance-1: wrong address|has expired"):
        call.result(60)
    assert until(lambda: bay.events(GUARDS, type="tool_rejected"))[0].reason == ending
    assert (stops(bay), bay.reviews()) == ([("human_required", True)], [])
    with pytest.raises(BadInput, match=f"already {ending}"):
        desk.approve(SECURITY, case.id)


def test_a_step_that_times_out_while_it_waits_is_not_blamed_and_never_acts(bay, desk):
    sent = []
    send = bay.tool("send")(lambda: sent.append(1))
    bay.request_approval(send, {}, "warm-up")
    with pytest.raises(ActionRejected, match="timed out"):
        bay.role("agent", timeout=2)(lambda: send())()
    case = desk.approve(FINANCE, waiting(desk, 2).id)
    assert (desk.wait(case.id, 0.3).state, sent, bay.reviews()) == ("approved", [], [])


def test_the_desk_says_why_a_vote_cannot_count(bay, desk):
    pay = bay.tool("pay", impact="critical", rollback=undo)(lambda: "paid")
    with bay.run("r", requester=SECURITY.name):
        case = bay.request_approval(pay, {}, "k")
    desk.approve(FINANCE, case.id)
    for who, why in [(FINANCE, "already"), (FINANCE_TOO, "another role"), (SECURITY, "requested")]:
        with pytest.raises(BadInput, match=why):
            desk.approve(who, case.id)
    with pytest.raises(NotAllowed):
        desk.approve(Person(name="viewer", role="legal", rights={"view"}), case.id)


def test_a_request_that_understates_its_action_can_be_neither_approved_nor_used(bay, desk):
    pay = bay.tool("pay", impact="critical", rollback=undo)(lambda: "paid")
    honest = bay.request_approval(pay, {}, "k").request
    bay.client.log.append([message(honest.model_copy(update={"case_id": "x", "impact": "high"}))])
    with pytest.raises(Unreadable, match="does not match"):
        desk.approve(FINANCE, "x")


def test_a_kill_stops_an_action_that_is_approved_already(bay, desk):
    send = bay.tool("send")(lambda: pytest.fail("it ran"))
    case = desk.approve(FINANCE, bay.request_approval(send, {}, "k").id)
    desk.kill(FINANCE, "tool", "send")
    with pytest.raises(RunStopped, match="killed the tool send"):
        attempt(send)
    assert desk.case(case.id).state == "approved"


def test_an_argument_that_nobody_could_read_is_refused_unless_it_is_hidden(bay):
    with pytest.raises(BadInput, match="hidden="):
        attempt(bay.tool("send")(lambda db: None), db=object())
    assert bay.request_approval(bay.tool("send", hidden="db")(lambda db: None), {}, "k")


def test_with_the_monitor_down_an_approved_action_does_not_run(kafka, new_bay):
    bay = new_bay(approvals={"monitor_seconds": 0.5})
    desk, send = Desk(bay.client), bay.tool("send")(lambda: pytest.fail("it ran"))
    case = desk.approve(FINANCE, bay.request_approval(send, {}, "k").id)
    with pytest.raises(ActionRejected, match="sickbay up"), without_waiting("k"):
        send()
    assert "sickbay up" in desk.warning(case)
    assert desk.case(case.id).state == "approved"


@pytest.mark.parametrize("mode", ["enforce", "observe", "off"])
def test_no_order_of_events_runs_an_unapproved_action_or_an_approved_one_twice(
    new_bay, clock, mode
):
    """The expected state is worked out here, apart from the product's rules."""
    keys = Keyring(load_settings()), Keyring(load_settings(signing_key="stranger.key"))
    voters = [("a", "finance"), ("b", "finance"), ("c", "legal"), ("d", "ops"), ("g", "ops")]
    moves = ["approve"] * 6 + ["call"] * 4 + ["deny", "wait", "copy", "forge", "restart"]
    ran, bay, endings = [], new_bay(mode=mode), set()

    for seed in range(30):
        rng = random.Random(f"{mode}{seed}")
        impact, quorum = rng.choice([("high", 1), ("critical", 2)])

        def declare(bay, impact=impact):
            return bay.tool("pay", impact=impact, rollback=undo)(lambda number: ran.append(number))

        pay = declare(bay)
        case = bay.request_approval(pay, {"number": seed}, seed)
        about = case.request.model_dump(include={"group", "case_id", "run", "digest"})
        state, roles, left = "pending", set(), 300
        for move in [*rng.choices(moves, k=8), "call"]:
            by, role = rng.choice(voters)
            vote = Vote(**about, opened=case.opened, by=by, role=role, approve=move != "deny")
            if move in ("approve", "deny"):
                bay.client.log.append([message(keys[0].sign(vote))])
            if move == "approve" and state == "pending" and by != bay.group and role not in roles:
                roles.add(role)
                state, left = ("approved", 3600) if len(roles) == quorum else ("pending", 600)
            elif move == "deny" and state in ("pending", "approved"):
                state = "denied"
            elif move == "wait":
                clock.ahead += (seconds := rng.choice([110, 410, 4000]))
                left -= seconds
                state = "expired" if left <= 0 and state in ("pending", "approved") else state
            elif move == "copy":
                own = [r for r in records(bay.client.log, INBOX) if r[0] == case.id.encode()]
                bay.client.log.append([Message(INBOX, *rng.choice(own)) for _ in range(3)])
            elif move == "forge":
                news = {"kind": "approval", "state": "approved", "revision": 9, "waited": 0}
                change = CaseChanged(group="g", case_id=case.id, run="r", **news)
                bay.client.log.append([message(e) for e in (vote, keys[1].sign(vote), change)])
            elif move == "restart":
                bay.close()
                pay = declare(bay := new_bay(mode=mode))
            elif move == "call":
                attempt(pay, seed, number=seed)
                state = "used" if state == "approved" else state
                assert ran.count(seed) == (state == "used"), (seed, state)
        endings.add(state)
    assert endings >= {"used", "denied", "expired"}
