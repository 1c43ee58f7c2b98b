"""`sickbay up` and `sickbay status`, run as a user runs them."""

import csv
import json
import random
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from support.broker import free_port
from support.logs import logged, until
from support.processes import SICKBAY, decided, members

from sickbay.streams.events.health import Review, Route
from sickbay.streams.fold import home_partition
from sickbay.streams.log import Partition, open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import DEAD_LETTERS, DECISIONS, REVIEWS, Message, message

GROUPS = [f"group-{number}" for number in range(6)]
COLUMNS = ("group", "agent", "task", "state")


def sickbay(*arguments):
    return subprocess.run([SICKBAY, *arguments], capture_output=True, text=True, timeout=120)


def changes():
    """Each state change once, however often it was written. Its copies must be alike."""
    routes = {route for route in logged(DECISIONS) if isinstance(route, Route)}
    assert len(routes) == len({route.id for route in routes})
    return sorted(tuple(getattr(route, column) for column in COLUMNS) for route in routes)


def replayed(*source):
    done = sickbay("replay", *source, "--decisions", "decisions.csv")
    assert done.returncode == 0, done.stderr
    with Path("decisions.csv").open() as file:
        return sorted(tuple(row[column] for column in COLUMNS) for row in csv.DictReader(file))


def test_one_input_is_decided_alike_embedded_in_replay_and_on_workers_that_die_and_join(
    kafka, up, monkeypatch
):
    monkeypatch.setenv("SICKBAY_HEALTH__DETECTOR", "peer")
    chance = random.Random(3)
    rows = [
        (group, agent, f"t{task}", int(chance.random() > (0.6 if degraded else 0.08)))
        for task in range(400)
        for group in GROUPS
        for agent in "abcd"
        for degraded in [agent == "b" and task % 100 > 60]
    ]
    with Path("scores.csv").open("w") as file:
        csv.writer(file).writerows([("group", "agent", "task", "score"), *rows])
    messages = [message(Review(group=g, agent=a, task=t, score=s)) for g, a, t, s in rows]
    fifths = [messages[start : start + 1920] for start in range(0, len(messages), 1920)]

    with closing(open_log(load_settings())) as log:
        first = up("worker")
        log.append(fifths[0])
        until(lambda: sum(log.progress("health", REVIEWS).values()) == len(fifths[0]))
        second = up("worker")
        log.append(fifths[1])
        until(lambda: members(log) == 2)
        log.append(fifths[2])
        decided(log, GROUPS)
        log.append(fifths[3])
        first.kill()
        log.append(fifths[4])
        decided(log, GROUPS)
        second.terminate()
        assert second.wait(60) == 0
        on_faust = changes()
    from_the_topic = replayed()

    monkeypatch.delenv("SICKBAY_URL")
    with closing(open_log(load_settings())) as log:
        up("worker")
        log.append(messages)
        decided(log, GROUPS)
        embedded = changes()

    assert {state for *_, state in embedded} == {"NORMAL", "WATCH", "ISOLATED", "PROBING"}
    assert embedded == on_faust == from_the_topic == replayed("scores.csv")


def test_malformed_and_misplaced_records_are_dead_lettered_and_the_stream_goes_on(
    kafka, up, monkeypatch
):
    monkeypatch.setenv("SICKBAY_HEALTH__DETECTOR", "window")
    low = message(Review(group="g", agent="a\x1b[31m", score=0))
    home = home_partition(b"g", 2)
    with closing(open_log(load_settings())) as log:
        log.append([low, *(Message(REVIEWS, b"g", bad) for bad in (b"{", b"\xff", None))])
        log.append_to({Partition(REVIEWS, 1 - home): [low]})
        log.append([low] * 3)
        assert json.loads(sickbay("status", "--json").stdout)["lag"]["health"] == 8

        worker = up("worker")
        until(lambda: sum(log.progress("health", REVIEWS).values()) == 8)
        worker.terminate()
        letters = {(e.source_partition, e.source_offset): e for e in logged(DEAD_LETTERS)}

    assert letters.keys() == {(home, 1), (home, 2), (home, 3), (1 - home, 0)}
    assert "murmur2" in letters[1 - home, 0].reason
    shown = sickbay("status").stdout
    assert "ISOLATED  a\\x1b[31m is isolated: 4 of its last 10" in shown
    assert "Lag in records: 0\nDead letters: 4\n" in shown


@pytest.mark.parametrize("command", ["up", "status"])
def test_an_unreachable_broker_gives_one_line_with_the_fix(command, monkeypatch):
    monkeypatch.setenv("SICKBAY_URL", f"kafka://127.0.0.1:{free_port()}")

    done = sickbay(command)

    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "cannot be reached (Connection refused); start it or correct SICKBAY_URL" in line


def test_a_part_that_cannot_start_ends_up_with_its_reason(monkeypatch):
    Path("broken.py").write_text("")
    monkeypatch.setenv("SICKBAY_DETECTORS", '{"mine": "broken.py"}')
    monkeypatch.setenv("SICKBAY_HEALTH__DETECTOR", "mine")

    done = sickbay("up", "--only=worker", "--only=chores")

    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "broken.py" in line


@pytest.mark.parametrize(
    ("victim", "number", "code"),
    [("up", signal.SIGTERM, 0), ("up", signal.SIGKILL, -9), ("part", signal.SIGKILL, 1)],
)
def test_the_parts_end_together(up, victim, number, code):
    process = up("worker", "materialiser", stderr=subprocess.PIPE, text=True)
    with closing(open_log(load_settings())) as log:
        decided(log, ["g"])
    parts = [p for p in psutil.Process(process.pid).children() if "spawn_main" in str(p.cmdline())]
    assert len(parts) == 2

    (process if victim == "up" else parts[0]).send_signal(number)

    # The pipe closes once every part has ended.
    _, errors = process.communicate(timeout=60)
    assert process.returncode == code
    assert ("ended with code -9" in errors) == (victim == "part")
    assert errors == "" or number == signal.SIGKILL
