import errno
import gc
import random
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as trials
from hypothesis import strategies as st
from support.logs import until
from support.store import rows, write

from sickbay.replay.store import (
    Store,
    StoreError,
    compaction,
    connect,
    expire,
    materialiser,
    repeats,
    save_table,
    tables,
)
from sickbay.replay.store.export import export
from sickbay.replay.store.folder import Folder
from sickbay.streams.client import Client
from sickbay.streams.events.base import DeadLetter
from sickbay.streams.events.health import Review
from sickbay.streams.events.incidents import Incident
from sickbay.streams.events.runs import RunFinished, RunStarted
from sickbay.streams.log import Partition, open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import GUARDS, REVIEWS, Message

COUNT = "SELECT count(*), count(DISTINCT seq) FROM reviews"
SEQS = 'SELECT seq FROM reviews ORDER BY "offset"'


def review(seq=None, **fields):
    usual = {"group": "g", "agent": "a", "score": 1, "client": None if seq is None else "c"}
    return Review(seq=seq, **usual | fields)


def folder():
    return Folder.all(load_settings())[-1]


def one_segment_each(events):
    with Store(load_settings()) as store:
        for event in events:
            write(event)
            store.snapshot().close()


def test_each_event_stands_once_however_often_the_log_holds_it(backend):
    events = [review(0), review(1), review(0, client="other"), review(id="x"), review(2, id="y")]
    write(*events, *events[:2], review(), review())
    assert rows("SELECT count(*) FROM reviews") == [(7,)]
    write(*events, review(3, id="y"), review(id="x", group="another"))
    assert rows("SELECT count(*) FROM reviews") == [(8,)]
    assert rows("SELECT count(*) FROM raw('review')") == [(16,)]


def test_an_event_that_arrives_after_a_later_one_is_not_taken_for_a_repeat():
    one_segment_each([review(5), review(3), review(5), review(4)])
    assert rows(SEQS) == [(5,), (3,), (4,)]


@trials(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.sampled_from([0, 1, 5, 2**30, 2**63, 2**64 - 2, 2**64 - 1])), max_size=5)
)
def test_repeats_are_marked_as_a_set_would_mark_them(steps):
    seen, files = set(), []
    for number, prints in enumerate(steps):
        repeat, new = repeats.mark(np.array(prints, np.uint64), files)
        assert list(repeat) == [each in seen or bool(seen.add(each)) for each in prints]
        files.append(Path(f"{number}.npy"))
        np.save(files[-1], new)


def test_every_type_of_event_has_a_table_and_every_view_can_be_read():
    types = {tables.name_of(model) for topic in tables.STORED for model in topic.events}
    with connect() as db:
        assert types - {"scores_imported"} <= {
            name for (name,) in db.sql("FROM event_types").fetchall()
        }
        for name in types - {"scores_imported"}:
            assert db.sql(f"FROM events('{name}')").fetchall() == []
        for (view,) in db.sql("SHOW TABLES").fetchall():
            assert view == "event_types" or db.sql(f"FROM {view}").fetchall() == []


def test_raw_rows_keep_the_order_of_offsets_through_compaction():
    one_segment_each(review(number % 7) for number in range(12))
    compaction.compact(folder())
    assert len(folder().manifest().of("review")) == 1
    write(review(0), review(7))
    with connect() as db:
        raw = pa.Table.from_batches(db.raw(Review, ["offset", "repeat"]))
        assert db.count(Review) == 14
    assert raw["offset"].to_pylist() == list(range(14))
    assert raw["repeat"].to_pylist() == [False] * 7 + [True] * 6 + [False]


def test_a_snapshot_keeps_its_rows_and_files_until_it_is_closed():
    one_segment_each(map(review, range(9)))
    with connect() as db:
        write(review(9))
        assert rows(COUNT) == [(10, 10)]
        compaction.compact(folder())
        assert db.sql(COUNT).fetchall() == [(9, 9)]
        assert len(list(folder().segments.glob("*.parquet"))) == 10
    write(review(10))
    assert rows(COUNT) == [(11, 11)]
    assert len(list(folder().segments.glob("*.parquet"))) == 2


def test_a_store_that_only_queries_feed_still_stays_compact():
    one_segment_each(map(review, range(40)))
    assert len(folder().manifest().of("review")) < 32
    assert rows(COUNT) == [(40, 40)]


def test_queries_miss_nothing_while_events_are_written_stored_and_compacted(backend, monkeypatch):
    monkeypatch.setattr(materialiser, "PAUSE_SECONDS", 0.001)
    settings, stop = load_settings(), threading.Event()
    with Store(settings) as store, closing(open_log(settings)) as log:
        service = threading.Thread(target=materialiser.run, args=(settings, stop))
        service.start()
        try:
            for total in range(10, 201, 10):
                numbers = range(max(0, total - 15), total)
                log.append([REVIEWS.message(review(n, group=f"g{n % 5}")) for n in numbers])
                with store.snapshot() as db:
                    assert db.sql(COUNT).fetchall() == [(total, total)]
            log.append([REVIEWS.message(review(200))])
            until(lambda: store.lag() == 0)
        finally:
            stop.set()
            service.join()


KILLED_AT_A_FILE_OPERATION = """
import os, signal, sys
from sickbay.replay.store import compaction, materialiser
from sickbay.replay.store.folder import Folder
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings

materialiser.STEP_RECORDS = 1
settings = load_settings()
for line in sys.stdin:
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    left = int(line)

    def count_down(event, arguments):
        global left
        if event in ("open", "os.rename", "os.remove") and "store/" in str(arguments[0]):
            if ".sickbay" in str(arguments[0]) and (left := left - 1) == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count_down)
    log = open_log(settings)
    folder = Folder.of(settings, log.identity)
    materialiser.catch_up(log, folder)
    compaction.compact(folder, at_once=2)
    os._exit(0)
"""


def test_sigkill_at_any_file_operation_loses_and_doubles_nothing():
    write(review(0))
    command = [sys.executable, "-c", KILLED_AT_A_FILE_OPERATION]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with Store(load_settings()) as store, subprocess.Popen(command, **pipes) as killer:
        store.snapshot().close()
        shutil.copytree(folder().path, "before")
        write(review(0), review(1))
        for operations in range(1, 200):
            path = folder().path
            shutil.rmtree(path)
            shutil.copytree("before", path)
            print(operations, file=killer.stdin, flush=True)
            survived = int(killer.stdout.readline()) == 0
            with store.snapshot() as db:
                stored = db.sql("SELECT seq, repeat FROM raw('review')").fetchall()
            assert stored == [(0, False), (0, True), (1, False)]
            if survived:
                break
    assert survived
    assert operations > 20


def test_a_deleted_store_is_rebuilt_with_the_same_rows(backend, monkeypatch):
    numbers = random.Random(1).choices(range(200), k=300)
    query = """FROM raw('review') ORDER BY partition, "offset" """
    with Store(load_settings()) as store:
        for first in range(0, 300, 100):
            write(*(review(n, group=f"g{n % 7}") for n in numbers[first : first + 100]))
            store.snapshot().close()
        before = rows(query)
        shutil.rmtree(".sickbay/store")
        monkeypatch.setattr(materialiser, "STEP_RECORDS", 1)
        with store.snapshot() as db:
            assert db.sql(query).fetchall() == before
    assert len(before) == 300


def test_records_dropped_before_they_were_stored_are_reported_as_a_gap():
    one_segment_each([review(0)])
    write(*map(review, range(1, 6)))
    with closing(open_log(load_settings())) as log:
        log.trim({Partition(REVIEWS, 0): 4})
        assert rows(SEQS) == [(0,), (4,), (5,)]
        write(review(6))
        log.trim({Partition(REVIEWS, 0): 7})
    gaps = rows("SELECT topic, first_offset, last_offset FROM gaps")
    assert gaps == [("reviews", 1, 3), ("reviews", 6, 6)]


def test_a_new_log_never_meets_the_rows_or_offsets_of_the_old_one():
    one_segment_each([review(0), review(1)])
    for file in Path(".sickbay").glob("log.sqlite*"):
        file.unlink()
    write(review(7))
    assert rows(SEQS) == [(7,)]


def test_a_log_restored_from_an_older_copy_is_refused_with_the_fix():
    write(review(0))
    shutil.copytree(".sickbay", "backup")
    one_segment_each([review(1)])
    shutil.move(".sickbay/store", "backup/store")
    with pytest.raises(StoreError, match=r"ahead of the log.*delete .*store"):
        connect(load_settings(data_dir="backup"))


def test_an_upgrade_that_changes_an_event_rebuilds_and_retention_reaches_both_stores(monkeypatch):
    one_segment_each([review(0)])
    monkeypatch.setitem(tables.FIELDS, "review", ("a_new_field",))
    assert rows(COUNT) == [(1, 1)]
    assert expire(load_settings(), datetime.now(UTC) + timedelta(days=1)) == 2


def test_a_writer_that_hangs_makes_a_query_fail_rather_than_miss_events(monkeypatch):
    one_segment_each([review(0)])
    write(review(1))
    monkeypatch.setattr(materialiser, "PATIENCE_SECONDS", 0.1)
    with folder().lease("write"), pytest.raises(StoreError, match="stores nothing"):
        connect()


def test_malformed_and_refused_records_stand_in_dead_letters_and_not_in_reviews():
    place = {"source_topic": "reviews", "source_partition": 0, "source_offset": 1}
    write(review(0), review(1, score=9.2e124), Message(GUARDS, b"g", b"{"))
    write(DeadLetter(group="g", reason="off the scale", **place))
    assert rows("SELECT avg(score) FROM reviews") == [(1.0,)]
    found = rows("SELECT source_topic, source_offset FROM dead_letters")
    assert found == [("guards", 0), ("reviews", 1)]


def test_a_reused_run_id_gives_a_run_for_each_start():
    run = {"group": "g", "run": "r"}
    write(
        RunStarted(**run), RunStarted(**run), RunFinished(**run, status="failed"), RunStarted(**run)
    )
    found = rows("SELECT status, finished IS NOT NULL FROM runs")
    assert sorted(found, key=str) == [("failed", True), (None, False), (None, False)]


def test_the_last_edit_of_an_incident_holds():
    times = {"group": "g", "start": datetime.now(UTC), "end": datetime.now(UTC)}
    write(Incident(id="1", **times), Incident(id="2", **times))
    write(Incident(id="1", note="edited", **times), Incident(id="2", withdrawn=True, **times))
    assert rows("SELECT id, note FROM incidents") == [("1", "edited")]


def test_payload_text_never_reaches_the_store():
    with closing(Client(load_settings())) as client:
        client.send(RunStarted(group="g", run="r"), {"input": "my tax return"})
        client.flush()
    with connect() as db:
        stored = [db.sql(f"FROM raw('{table}')").fetchall() for table in tables.FIELDS]
    assert "digest" in str(stored)
    assert "tax return" not in str(stored)


def test_retention_removes_old_rows_for_good_and_still_knows_their_repeats():
    one_segment_each(map(review, range(9)))
    compaction.compact(folder())
    times = [moment for (moment,) in rows("SELECT appended FROM reviews ORDER BY seq")]
    kept = [(seq,) for seq in range(9) if times[seq] >= times[5]]
    assert expire(load_settings(), times[5]) == 9 - len(kept) > 0
    write(review(0))
    assert rows(SEQS) == kept
    assert expire(load_settings(), datetime.now(UTC) + timedelta(days=1)) == len(kept) + 1
    assert rows("FROM reviews") == []
    assert list(folder().segments.iterdir()) == []


def test_saved_results_are_views_and_outlive_the_store():
    save_table(load_settings(), "sweeps", pa.table({"n": [1]}), key="a")
    save_table(load_settings(), "sweeps", pa.table({"n": [2]}), key="a")
    save_table(load_settings(), "sweeps", pa.table({"n": [3], "more": ["x"]}))
    shutil.rmtree(".sickbay/store", ignore_errors=True)
    assert rows("SELECT n, more FROM sweeps ORDER BY n") == [(2, None), (3, "x")]


def test_an_export_opens_in_plain_duckdb_after_the_store_has_gone(monkeypatch):
    monkeypatch.setenv("SICKBAY_DATA_DIR", "it's [1]/topic=x")
    write(review(0), review(0))
    save_table(load_settings(), "sweeps", pa.table({"n": [1]}))
    with connect() as db:
        assert db.sql("SELECT topic FROM reviews").fetchall() == [("reviews",)]
        database = export(db, Path("out [2]"))
    shutil.rmtree("it's [1]")
    script = duckdb.connect()
    script.execute(Path("out [2]/views.sql").read_text())
    for client in (duckdb.connect(database, read_only=True), script):
        assert client.sql("SELECT seq, n FROM reviews, sweeps").fetchall() == [(0, 1)]


def test_a_relation_works_after_its_snapshot_is_out_of_sight():
    write(review(0))
    relation = connect().sql("FROM reviews")
    gc.collect()
    assert relation.filter("score = 1").aggregate("count(*)").fetchall() == [(1,)]


def test_the_service_outlasts_a_full_disk_and_a_deleted_store(monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(materialiser, "PAUSE_SECONDS", 0.01)
    write(review(0))
    settings, stop = load_settings(), threading.Event()
    service = threading.Thread(target=materialiser.run, args=(settings, stop))
    with Store(settings) as store:
        try:
            with monkeypatch.context() as disk:
                disk.setattr(np, "save", full)
                service.start()
                until(lambda: "No space left" in caplog.text)
            until(lambda: store.lag() == 0)
            Path(".sickbay/store").rename("deleted")
            until(lambda: store.lag() == 0)
        finally:
            stop.set()
            service.join()
    assert rows("SELECT seq, repeat FROM raw('review')") == [(0, False)]
