import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.logs import records, run_script, until

from sickbay.streams import embedded
from sickbay.streams.errors import LogUnavailable
from sickbay.streams.fold import Checkpoint, Folded
from sickbay.streams.log import sqlite_tables
from sickbay.streams.log.sqlite import SqliteLog
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import ALERTS, OUTPUTS, PAYLOADS, ROUTING, Message


@pytest.fixture
def log():
    with closing(SqliteLog(load_settings())) as log:
        yield log


class Counter:
    """Emits its running count for every record."""

    name, topic = "counter", OUTPUTS

    def fold(self, batch, load):
        count = int((load("n") or Checkpoint(0, b"0")).state)
        counts = [b"%d" % (count + n + 1) for n in range(len(batch.offsets))]
        messages = [Message(ALERTS, b"n", value) for value in counts]
        return Folded({"n": Checkpoint(batch.offsets[-1], counts[-1])}, messages)


def test_racing_runners_create_one_log_and_fold_each_record_once():
    def write_and_fold(_):
        with closing(SqliteLog(load_settings())) as own:
            for _ in range(25):
                own.append([Message(OUTPUTS, b"k", b"x")])
                embedded.advance(own, [Counter()])
            return own.identity

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(write_and_fold, range(4)))) == 1
    with closing(SqliteLog(load_settings())) as log:
        assert [int(value) for _, value in records(log, ALERTS)] == list(range(1, 101))


def test_a_fold_that_fails_midway_leaves_no_trace_and_holds_up_no_other(log):
    class Unstorable(Counter):
        name = "unstorable"

        def fold(self, batch, load):
            return Folded({"n": Checkpoint(0, None)}, super().fold(batch, load).messages)

    log.append([Message(OUTPUTS, b"k", b"x")])
    with pytest.raises(LogUnavailable):
        embedded.advance(log, [Unstorable()])
    assert records(log, ALERTS) == []
    with pytest.raises(LogUnavailable):
        embedded.advance(log, [Unstorable(), Counter()])
    assert records(log, ALERTS) == [(b"n", b"1")]


def test_a_lease_has_one_holder_until_it_is_released_or_runs_out(log):
    with closing(SqliteLog(load_settings())) as other:
        assert log.lease("job", 60)
        assert log.lease("job", 60)
        assert not other.lease("job", 60)
        log.release("job")
        assert other.lease("job", 0.01)
        until(lambda: log.lease("job", 60))


def test_the_monitor_folds_and_holds_its_lease_only_while_it_runs(log, monkeypatch):
    monkeypatch.setattr("sickbay.streams.processors.processors", lambda *_, monitor: [Counter()])
    stop = threading.Event()
    monitor = threading.Thread(target=embedded.run, args=(load_settings(), stop))
    monitor.start()
    try:
        until(lambda: log.leased(embedded.MONITOR))
        log.append([Message(OUTPUTS, b"k", b"x")])
        until(lambda: records(log, ALERTS))
    finally:
        stop.set()
        monitor.join()
    assert not log.leased(embedded.MONITOR)


def test_old_records_of_a_compacted_topic_go_when_their_key_is_written_again(log, monkeypatch):
    monkeypatch.setattr(sqlite_tables, "UNCOMPACTED", 2)
    log.append([Message(ROUTING, b"quiet", b"kept")])
    log.append([Message(ROUTING, b"busy", b"%d" % n) for n in range(10)])
    assert [value for _, value in records(log, ROUTING)] == [b"kept", b"7", b"8", b"9"]


def test_a_batch_of_large_records_is_bounded(log, monkeypatch):
    monkeypatch.setattr(sqlite_tables, "BATCH_BYTES", 1000)
    log.append([Message(PAYLOADS, b"%d" % n, b"x" * 400) for n in range(10)])
    assert len(log.read(PAYLOADS, 0).values) == 3


def test_the_clock_of_the_log_does_not_follow_the_machines_backwards(log, monkeypatch):
    log.append([Message(OUTPUTS, b"k", b"1")])
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    log.append([Message(OUTPUTS, b"k", b"2")])
    first, second = log.read(OUTPUTS, 0).appended
    assert first == second


def test_a_newer_format_or_a_foreign_file_is_refused_in_one_line(log):
    log.close()
    with closing(sqlite3.connect(log.path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(LogUnavailable, match="format 99; upgrade sickbay"):
        SqliteLog(load_settings())
    log.path.write_text("not a database" * 100)
    with pytest.raises(LogUnavailable, match=r"log\.sqlite: file is not a database"):
        SqliteLog(load_settings())


def test_a_child_keeps_its_writes_after_its_parent_has_closed_the_file():
    run_script("""
        from sickbay.streams.log.sqlite import SqliteLog
        from sickbay.streams.topics import OUTPUTS, Message
        log = SqliteLog(load_settings())
        log.append([Message(OUTPUTS, b"k", b"parent")])
        (opened, has_opened), (closed, has_closed) = os.pipe(), os.pipe()
        if os.fork() == 0:
            log.append([Message(OUTPUTS, b"k", b"child")])
            os.write(has_opened, b".")
            os.read(closed, 1)
            log.append([Message(OUTPUTS, b"k", b"orphan")])
            os._exit(0)
        os.read(opened, 1)
        log.close()
        os.write(has_closed, b".")
        os.wait()
    """)
    with closing(SqliteLog(load_settings())) as log:
        assert [value for _, value in records(log, OUTPUTS)] == [b"parent", b"child", b"orphan"]
