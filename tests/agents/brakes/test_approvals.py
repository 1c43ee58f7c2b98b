"""Actions that wait for people, outside workflows."""

import asyncio
import contextlib
from dataclasses import make_dataclass
from pathlib import Path

import pytest
from support.brakes import FINANCE, FINANCE_TOO, SECURITY, stops, waiting
from support.logs import until
from support.supervision import result

from sickbay.agents import ActionRejected, RunStopped, Suspended, without_waiting
from sickbay.agents.calling import in_thread
from sickbay.streams.brakes.desk import Desk
from sickbay.streams.brakes.people import NotAllowed, Person
from sickbay.streams.brakes.vault import Unreadable
from sickbay.streams.errors import BadInput
from sickbay.streams.topics import ALERTS, CASES, GUARDS, message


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


def test_a_call_that_waits_in_place_says_what_it_waits_for(bay, caplog):
    outcome = in_thread(bay.tool("send")(lambda: "sent"))
    until(lambda: "waits for approval" in caplog.text)
    desk = Desk(bay.client)
    (case,) = desk.cases()
    assert case.id in caplog.text
    desk.approve(FINANCE, case.id)
    assert outcome.result(30) == "sent"
