"""What every backend of the log promises."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.logs import records

from sickbay.streams.errors import LogUnavailable
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import ALERTS, OUTPUTS, PAYLOADS, ROUTING, Message


@pytest.fixture
def log(backend):
    with closing(open_log(load_settings())) as log:
        yield log


def numbered(count, key=b"k", topic=OUTPUTS):
    return [Message(topic, key, b"%d" % number) for number in range(count)]


def test_a_new_log_is_empty_and_keeps_its_identity(log):
    assert set(log.ends([OUTPUTS]).values()) == set(log.starts([OUTPUTS]).values()) == {0}
    assert set(log.progress("health", OUTPUTS).values()) == {0}
    assert log.find(OUTPUTS, [b"k"]) == log.find(OUTPUTS, []) == []
    with closing(log.reader([OUTPUTS])) as reader:
        assert reader.poll(0.05) == []
    with closing(open_log(load_settings())) as again:
        assert again.identity == log.identity
    elsewhere = load_settings(data_dir="other", kafka={"prefix": f"test-{log.identity}"})
    with closing(open_log(elsewhere)) as other:
        assert other.identity != log.identity


def test_records_come_back_in_order_byte_for_byte_with_the_logs_clock(log):
    values = [
        b"\x00\xff,\x00",
        b"",
        "é".encode(),
        b"x" * 600_000,
        *(b"%d" % n for n in range(6000)),
    ]
    before = time.time() * 1000
    log.append([])
    log.append([Message(OUTPUTS, b"\x00k", value) for value in values] + numbered(1, topic=ALERTS))

    assert records(log, OUTPUTS) == [(b"\x00k", value) for value in values]
    assert records(log, ALERTS) == [(b"k", b"0")]
    batches = log.find(OUTPUTS, [b"\x00k"])
    assert [offset for batch in batches for offset in batch.offsets] == list(range(len(values)))
    assert all(before - 1 <= batch.appended[0] <= time.time() * 1000 for batch in batches)


def test_a_reader_resumes_from_its_positions_and_is_woken_by_another_writer(log):
    log.append(numbered(3))
    with closing(log.reader([OUTPUTS])) as first:
        while first.positions != log.ends([OUTPUTS]):
            first.poll(1)
        positions = first.positions
    with closing(log.reader([OUTPUTS], positions)) as second:
        with closing(open_log(load_settings())) as other:
            writer = threading.Timer(0.05, other.append, [[Message(OUTPUTS, b"k", b"new")]])
            writer.start()
            (batch,) = second.poll(60)
            writer.join()
        assert (list(batch.offsets), list(batch.values)) == ([3], [b"new"])


def test_threads_keep_their_own_order_and_find_returns_only_the_keys_asked_for(log):
    def write(key):
        for message in numbered(20, key):
            log.append([message])

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, [b"a", b"b", b"c"]))

    found = [
        pair
        for b in log.find(OUTPUTS, [b"a", b"c", b"z"])
        for pair in zip(b.keys, b.values, strict=True)
    ]
    assert len(found) == 40
    assert [value for key, value in found if key == b"a"] == [b"%d" % n for n in range(20)]


def test_a_tombstone_is_the_last_word_and_recent_records_are_not_compacted(log):
    log.append([Message(PAYLOADS, b"k", b"text"), Message(PAYLOADS, b"k", None)])
    assert log.find(PAYLOADS, [b"k"])[-1].values[-1] is None
    log.append(numbered(3, topic=ROUTING))
    assert len(log.ends([ROUTING])) == 1
    assert len(records(log, ROUTING)) == 3


def test_trimming_moves_the_start_and_never_reuses_an_offset(log):
    log.append(numbered(5))
    ends = log.ends([OUTPUTS])
    log.trim(ends)
    assert log.starts([OUTPUTS]) == ends
    log.append(numbered(1))
    assert [list(batch.offsets) for batch in log.find(OUTPUTS, [b"k"])] == [[5]]
    log.close()
    with pytest.raises(LogUnavailable, match="closed"):
        log.append(numbered(1))
