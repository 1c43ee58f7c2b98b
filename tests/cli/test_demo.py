"""`sickbay demo`, as a user runs it."""

import re
import shlex
import subprocess
from pathlib import Path

from support.broker import free_port
from support.processes import SICKBAY

from sickbay.replay.store import connect


def sickbay(*arguments, code=0):
    done = subprocess.run([SICKBAY, *arguments], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    assert not (code == 0 and done.stderr), done.stderr
    return done.stdout + done.stderr


def success(side, printed):
    return int(re.search(rf"Success {side} sickbay +(\d+)%", printed)[1])


def story(printed):
    return printed[printed.index("Six agents") : printed.index("\nReport")]


def test_the_demo_tells_its_story_its_commands_work_and_it_runs_again():
    printed = sickbay("demo")

    assert "simulated" in printed
    assert re.search(r"A3 went NORMAL → WATCH → ISOLATED → PROBING → NORMAL\b", printed)
    assert success("without", printed) <= 80
    assert success("with", printed) >= 90
    assert "A simulation" in Path(".sickbay/reports/demo1.html").read_text("utf-8")
    sql, replay = (shlex.split(line) for line in re.findall(r"  sickbay (\w+ .*)", printed))
    assert "ISOLATED" in sickbay(*sql)
    assert "A3" in sickbay(*replay)

    again = sickbay("demo")
    assert "demo2" in again
    assert re.search(r"A3 went NORMAL → .*ISOLATED → PROBING →\sNORMAL\b", again, re.S)


def test_on_kafka_the_demo_starts_faust_workers_and_decides_as_it_does_embedded(request):
    embedded = sickbay("demo", "--tasks", "70")
    request.getfixturevalue("kafka")
    on_kafka = sickbay("demo", "--tasks", "70")

    assert "Faust workers" in on_kafka
    assert "ISOLATED" in on_kafka
    assert story(on_kafka) == story(embedded)


def test_tasks_run_end_to_end_on_real_ollama(ollama, monkeypatch):
    # Under B3 the tiny model's mistakes stop no run, so every agent gets its turn.
    monkeypatch.setenv("SICKBAY_STRATEGY", "B3")
    printed = sickbay("demo", "--model", "ollama", "--tasks", "2")

    assert "simulated" not in printed
    with connect() as db:
        answered = "FROM model_calls WHERE NOT simulated AND error IS NULL AND output_tokens > 0"
        agents = db.sql(f"SELECT DISTINCT agent[:2] {answered} AND purpose = 'agent'").fetchall()
        assert len(agents) == 6
        assert db.sql(f"SELECT 1 {answered} AND purpose = 'judge'").fetchall()


def test_with_no_model_server_the_demo_says_how_to_start_one(monkeypatch):
    monkeypatch.setenv("SICKBAY_MODELS__URL", f"http://127.0.0.1:{free_port()}")
    [line] = sickbay("demo", "--model", "ollama", code=1).splitlines()
    assert "ollama serve" in line
