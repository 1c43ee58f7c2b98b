"""The Faust shell on a real broker, around a fold that shows any record lost or counted twice."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from support.logs import logged, until

from sickbay.streams.errors import SickbayError
from sickbay.streams.events.base import Alert
from sickbay.streams.events.health import Route
from sickbay.streams.fold import Checkpoint, Folded
from sickbay.streams.log import Partition, open_log
from sickbay.streams.log.scan import scan
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import ALERTS, KILLS, ROUTING, Message, message
from sickbay.streams.worker import app, mender, watchdog
from sickbay.streams.worker.driver import App
from sickbay.streams.worker.shard import Shard
from sickbay.streams.worker.shell import Shell, changelog_of

SOURCE = Partition(KILLS, 0)


class Transcript:
    """Says all that it has read, after each record. It trusts the shell not to repeat one."""

    topic = KILLS

    def __init__(self, name="transcript", chokes_on=None):
        self.name = name
        self._chokes_on = chokes_on

    def fold(self, batch, load):
        text = (load("text") or Checkpoint(-1, b"")).state
        folded = Folded()
        for value in batch.values:
            if value == self._chokes_on:
                raise ZeroDivisionError
            text += value
            folded.messages.append(message(Alert(group="g", kind=self.name, message=text.decode())))
        folded.checkpoints["text"] = Checkpoint(batch.offsets[-1], text)
        return folded


@pytest.fixture
def log(kafka):
    with closing(open_log(load_settings())) as log:
        yield log


@contextmanager
def running(service, *arguments):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            yield pool.submit(service, load_settings(), stop, *arguments)
        finally:
            stop.set()


def write(log, text):
    log.append([Message(KILLS, b"key", letter.encode()) for letter in text])


def said(kind="transcript"):
    return [alert.message for alert in logged(ALERTS) if alert.kind == kind]


def saved(log, position):
    until(lambda: log.progress("transcript", KILLS)[SOURCE] == position)


def test_a_record_that_fails_just_after_a_commit_ends_the_worker_and_is_not_skipped(log):
    write(log, "ab")
    with running(app.run, [Transcript(chokes_on=b"c")]) as worker:
        saved(log, 2)
        write(log, "cd")
        with pytest.raises(ZeroDivisionError):
            worker.result(120)

    # A processor that is new to the group reads from the start, not from the group's offset.
    with running(app.run, [Transcript(), Transcript("newcomer")]):
        saved(log, 4)

    assert said() == said("newcomer") == ["a", "ab", "abc", "abcd"]


def test_a_worker_that_the_group_refuses_ends_with_the_reason(kafka, monkeypatch):
    monkeypatch.setenv("SICKBAY_KAFKA__SESSION_SECONDS", "0.5")

    with running(app.run, [Transcript()]) as worker, pytest.raises(SickbayError, match="session_"):
        worker.result(120)


def test_a_last_fetch_that_faust_drops_is_asked_for_again(log, monkeypatch):
    process, dropped = Shell.process, []

    async def forgetful(shell, number, fetch):
        return await process(shell, number, fetch) if dropped else dropped.append(fetch)

    monkeypatch.setattr(Shell, "process", forgetful)
    write(log, "ab")
    with running(app.run, [Transcript()]):
        saved(log, 2)

    assert said() == ["a", "ab"]


def test_a_worker_that_stops_reading_ends_and_an_idle_one_does_not(log, monkeypatch):
    behind, looks = watchdog._behind, []
    monkeypatch.setattr(watchdog, "INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr(watchdog, "_behind", lambda *given: looks.append(1) or behind(*given))
    write(log, "ab")
    with running(app.run, [Transcript()]) as worker:
        saved(log, 2)
        looks.clear()
        until(lambda: len(looks) > watchdog.LOOKS)
        hung = threading.Event()
        monkeypatch.setattr(App, "keeping_up", lambda _: hung.set() or asyncio.sleep(600))
        hung.wait()
        write(log, "c")
        with pytest.raises(SickbayError, match="stalled at offset 2 of kills:0"):
            worker.result(60)

    assert said() == ["a", "ab"]


def test_records_deleted_before_they_were_read_raise_an_alert(log):
    write(log, "abcde")
    log.trim({SOURCE: 3})
    with running(app.run, [Transcript()]):
        saved(log, 5)

    assert said() == ["d", "de"]
    assert said("log_gap") == [
        "Offsets 0 to 2 of kills:0 were deleted before the transcript processor had read them."
    ]


def test_a_log_that_ends_before_the_state_does_is_refused(log):
    changelog, ahead = changelog_of(Transcript()), Shard()
    ahead.advance(100, {})
    ahead.snapshot()
    log.declare(changelog, like=KILLS, config={})
    log.append([Message(changelog, *record) for record in ahead.unsent])
    write(log, "a")

    with running(app.run, [Transcript()]) as worker, pytest.raises(SickbayError, match="has lost"):
        worker.result(120)


def test_a_stale_snapshot_that_outlives_real_compaction_does_not_roll_state_back(log):
    changelog, stale = changelog_of(Transcript()), Shard()
    eager = {"max.compaction.lag.ms": 1, "delete.retention.ms": 0}
    log.declare(changelog, like=KILLS, config=eager)
    with running(app.run, [Transcript()]):
        for count, letter in enumerate("abc", 1):
            write(log, letter)
            saved(log, count)
    stale.advance(1, {"text": Checkpoint(0, b"a")})
    stale.snapshot()
    log.append([Message(changelog, *record) for record in stale.unsent])

    def compacted():
        # Kafka leaves the newest segment alone, so the stale snapshot is pushed out of it.
        log.append([Message(changelog, b"0", None)])
        batches = scan(log, log.ends([changelog]))
        kept = [key for b in batches for key, value in zip(b.keys, b.values, strict=True) if value]
        return kept == [b"3:text", b"3", b"1:text", b"1"]

    until(compacted)
    write(log, "d")
    with running(app.run, [Transcript()]):
        saved(log, 4)

    assert said() == ["a", "ab", "abc", "abcd"]


def test_a_stale_route_is_followed_by_the_newest_so_that_compaction_keeps_that(log):
    numbers = dict.fromkeys(["evidence", "limit", "baseline", "level", "threshold"], 0.5)
    words = dict.fromkeys(["group", "agent", "cause", "reason", "detector"], "x")
    route = Route(
        state="ISOLATED",
        previous="WATCH",
        revision=5,
        epoch=1,
        source_offset=9,
        settled=False,
        **numbers,
        **words,
    )
    stale = route.model_copy(update={"revision": 4, "state": "WATCH"})
    log.append([ROUTING.message(route), ROUTING.message(stale)])

    with running(mender.run):
        until(lambda: len(logged(ROUTING)) > 2)

    assert logged(ROUTING) == [route, stale, route]
