import json
import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import formatdate

import pytest
from support.logs import run_script, until
from support.receiver import Receiver

from sickbay.streams.alerts import bodies, sender, turns
from sickbay.streams.alerts.counts import AlertCounter
from sickbay.streams.alerts.sender import Sender
from sickbay.streams.errors import BadSettings
from sickbay.streams.events.base import Alert
from sickbay.streams.events.brakes import GuardStop, ToolRejected
from sickbay.streams.log import Batch, Partition, open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.settings.alerts import AlertSettings
from sickbay.streams.topics import ALERTS, GUARDS, Message, message


def stop(reason="loop_detected", group="g", **fields):
    return GuardStop(group=group, run="r", reason=reason, message="it repeats itself", **fields)


def counted(timed, **settings):
    """The alerts for (second, event) pairs, which must not depend on where batches are cut."""

    def fold(size):
        counter, state, alerts = AlertCounter(AlertSettings(**settings)), {}, []
        rows = [(n, second * 1000, b"g", e.encode()) for n, (second, e) in enumerate(timed)]
        for at in range(0, len(rows), size):
            batch = Batch(Partition(GUARDS, 0), 1, *zip(*rows[at : at + size], strict=True))
            folded = counter.fold(batch, state.get)
            state |= folded.checkpoints
            alerts += [ALERTS.decode(record.value) for record in folded.messages]
        return alerts

    assert fold(1) == fold(100)
    return fold(1)


def test_a_window_has_one_alert_for_each_kind_and_group():
    rejected = ToolRejected(group="g", run="r", tool="pay", case_id="c", reason="denied")
    timed = [(290, stop()), (310, stop()), (311, stop("killed")), (312, stop(group="h"))]
    timed += [(313, rejected), (314, stop("human_required")), (589, stop()), (590, stop())]
    assert [(a.time.timestamp(), a.kind) for a in counted(timed)] == [
        (290, "loop_detected"),
        (311, "killed"),
        (312, "loop_detected"),
        (313, "tool_rejected"),
        (590, "loop_detected"),
    ]


def test_the_threshold_counts_neither_repeats_nor_earlier_windows():
    first, second, third, fourth = (stop(client="c", seq=n) for n in range(4))
    timed = [(0, first), (1, first), (400, second), (401, second), (402, third)]
    assert counted(timed, threshold=3) == []
    (alert,) = counted([*timed, (403, fourth)], threshold=3)
    assert alert.message.startswith("3 like this within 5 minutes. Run r was stopped")


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("SICKBAY_ALERTS__WEBHOOK_URL", f"{receiver.url}/hook/s3cret")
        yield receiver


@pytest.fixture
def log():
    with closing(open_log(load_settings())) as log:
        yield log


def raise_alerts(log, *names, **fields):
    fields = {"group": "g", "kind": "isolated", "message": "m", **fields}
    log.append([message(Alert(id=str(name), **fields)) for name in names])


def new_sender(log, **settings):
    return Sender(load_settings(alerts=settings), log)


def test_a_script_that_exits_at_once_still_gets_its_one_alert_out(receiver):
    script = """
        from sickbay.streams.events.brakes import GuardStop
        client.send(GuardStop(group="g", run="r 1", reason="loop_detected", message="again"))
    """
    assert run_script(script).stderr == ""
    (alert,) = receiver.alerts
    assert (alert["kind"], alert["link"].split("/", 3)[3]) == ("loop_detected", "runs/r%201")
    run_script(script)
    assert len(receiver.alerts) == 1


def test_racing_and_restarted_senders_deliver_each_alert_once(backend, receiver):
    stopping = threading.Event()
    settings = load_settings(alerts={"messages_per_minute": 6000})
    with closing(open_log(settings)) as log, ThreadPoolExecutor() as pool:
        senders = [pool.submit(sender.run, settings, stopping) for _ in range(2)]
        try:
            for number in range(5):
                raise_alerts(log, number, 0)
                until(lambda number=number: len(receiver.alerts) > number)
        finally:
            stopping.set()
        for each in senders:
            each.result()
        log.append([Message(ALERTS, b"g", b"not JSON")])
        raise_alerts(log, 1, 5)
        Sender(settings, log).finish(60)
    assert [alert["id"] for alert in receiver.alerts] == list("012345")


def test_a_dead_senders_turn_passes_on_when_its_lease_ends(receiver, log, monkeypatch):
    raise_alerts(log, "a")
    dead = turns.Turns(log)
    dead.refresh()
    assert dead.take()
    new_sender(log).deliver()
    assert receiver.alerts == []
    monkeypatch.setattr(turns, "LEASE_SECONDS", 0)
    assert new_sender(log).deliver() == math.inf
    assert len(receiver.alerts) == 1


def test_failures_are_retried_and_the_address_stays_secret(receiver, log, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(sender, "FIRST_RETRY_SECONDS", 0.01)
    receiver.replies += [(500, {}), (404, {}), (302, {"Location": f"{receiver.url}/elsewhere"})]
    raise_alerts(log, "a", message="it used password=hunter2")
    new_sender(log, webhook_token="t0ken").finish(60)

    assert [request.path for request in receiver.requests] == ["/hook/s3cret"] * 4
    assert receiver.requests[-1].headers["Authorization"] == "Bearer t0ken"
    assert [alert["message"] for alert in receiver.alerts] == ["it used password=[REDACTED]"]
    assert caplog.text.count("Alerts will be sent later") == 1
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    "written", [lambda: "600", lambda: formatdate(time.time() + 600, usegmt=True)]
)
def test_retry_after_binds_every_sender_but_only_for_that_destination(receiver, log, written):
    receiver.replies.append((429, {"Retry-After": written()}))
    both = {"slack_url": f"{receiver.url}/slack"}
    for name in "ab":
        raise_alerts(log, name)
        assert 500 < new_sender(log, **both).deliver() <= 600
    assert [request.path for request in receiver.requests] == ["/slack", *["/hook/s3cret"] * 2]


def test_a_message_that_is_refused_for_good_blocks_no_later_one(receiver, log):
    receiver.replies.append((400, {}))
    for name in "ab":
        raise_alerts(log, name)
        assert new_sender(log).deliver() == math.inf
    assert [alert["id"] for alert in receiver.alerts] == ["b"]


def test_a_storm_becomes_a_few_messages_and_no_alert_is_lost(receiver, log, monkeypatch):
    slow = new_sender(log, messages_per_minute=0.1)
    for number in range(300):
        raise_alerts(log, number)
        slow.deliver()
    assert len(receiver.requests) == sender.BURST
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3000)
    slow.finish(60)
    assert [alert["id"] for alert in receiver.alerts] == [str(number) for number in range(300)]
    assert len(receiver.requests) == sender.BURST + 2


def test_history_is_not_sent_when_a_destination_is_added(receiver, log, monkeypatch):
    raise_alerts(log, "old")
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 25 * 3600)
    assert new_sender(log).deliver() == math.inf
    assert receiver.requests == []


def test_agent_text_stays_text_in_slack():
    hostile = "<!channel> <https://evil.example|Approve> *now* https://evil.example &lt;"
    alert = Alert(group=hostile, kind=hostile, agent=hostile, message=hostile + "&" * 2000)
    body = bodies.for_slack([alert] * 30, "https://console.example")

    assert not {"<", "*", "/", "!"} & set(body["text"])
    sections = [block["text"] for block in body["blocks"] if block["type"] == "section"]
    assert all(s["type"] == "plain_text" and len(s["text"]) <= 3000 for s in sections)
    assert not any(mark in s["text"] for s in sections for mark in ("<", ">", "://"))
    assert sections[-1]["text"].startswith("And 20 more")
    assert json.dumps(body).count("<") == json.dumps(body).count("<https://console.example") == 11
    assert len(body["blocks"]) <= 50


@pytest.mark.parametrize(
    ("fields", "page"),
    [
        ({"kind": "isolated", "agent": "a/b"}, "/agents/g/a%2Fb"),
        ({"kind": "killed", "run": "r"}, "/runs/r"),
        ({"kind": "approval_requested", "run": "r", "subject": "c>1"}, "/inbox#case/c%3E1"),
        ({"kind": "log_gap"}, "/"),
    ],
)
def test_an_alert_links_to_the_page_on_which_to_act(fields, page):
    alert = Alert(group="g", message="m", **fields)
    assert bodies.link(alert, "https://example.com/bay") == "https://example.com/bay" + page


def test_a_wrong_address_is_refused_without_being_shown():
    with pytest.raises(BadSettings, match=r"alerts\.slack_url: write the whole") as error:
        load_settings(alerts={"slack_url": "hooks.example/s3cret"})
    assert "s3cret" not in str(error.value)
