"""Real processes, killed at the worst moments."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.brakes import FINANCE, SECURITY, waiting
from support.logs import until

from sickbay.streams.brakes.desk import Desk
from sickbay.streams.events.runs import RunFinished
from sickbay.streams.topics import CASES, RESUMES

AGENT = """
import os, signal, sys, time, uuid
from sickbay.agents import Supervisor, Suspended

bay = Supervisor("g", approvals={"lease_seconds": 1})

def did(what):
    with open("done", "a") as done:
        print(what, file=done)
    if what.startswith(os.environ.get("DIE_IN", "nothing")):
        os.kill(os.getpid(), signal.SIGKILL)
    while what.startswith(os.environ.get("WAIT_IN", "nothing")) and not os.path.exists("go"):
        time.sleep(0.01)

email = bay.tool("email", impact="medium")(lambda text: did(f"email {text}"))

@bay.tool(impact="critical", rollback=lambda effect, dry_run: None)
def pay(reference):
    did(f"pay {reference}")
    return "receipt"

@bay.workflow
def settle():
    email("hello")
    receipt = pay(uuid.uuid4().hex)
    if os.environ.get("DIE_IN") == "between":
        os.kill(os.getpid(), signal.SIGKILL)
    email(receipt)

if sys.argv[1:] == ["start"]:
    try:
        with bay.run("r"):
            settle()
    except Suspended:
        print("suspended", flush=True)
bay.serve(until="r")
"""


@pytest.fixture
def agent():
    started = []

    def start(*arguments, **environment):
        command, env = [sys.executable, "-c", AGENT, *arguments], os.environ | environment
        started.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def approve(desk):
    case = waiting(desk)
    desk.approve(FINANCE, case.id), desk.approve(SECURITY, case.id)
    return f"pay {desk.arguments(case)['reference']}"


def done():
    return Path("done").read_text().splitlines()


def test_a_waiting_run_outlives_its_agent_and_its_worker(backend, up, agent, new_bay):
    worker, first, bay = up("worker"), agent("start"), new_bay()
    assert first.stdout.readline() == b"suspended\n"
    until(lambda: bay.events(CASES))
    for process in (worker, first):
        process.kill()
        process.wait()

    payment = approve(Desk(new_bay().client))
    up("worker")
    assert [process.wait(120) for process in (agent(), agent())] == [0, 0]

    assert done() == ["email hello", payment, "email receipt"]
    assert len(bay.trail(RunFinished, status="succeeded")) == 1
    until(lambda: bay.events(CASES, state="executed"))


def test_a_crash_between_effects_repeats_none_and_needs_nobody(agent, desk):
    first = agent("start", DIE_IN="between")
    payment = approve(desk)
    assert (first.wait(60), agent().wait(60)) == (-signal.SIGKILL, 0)
    assert done() == ["email hello", payment, "email receipt"]


@pytest.mark.parametrize(
    ("effect", "choice", "last"),
    [
        ("pay", "answer", "email found"),
        ("pay", "retry", "email receipt"),
        ("email r", "cancel", ""),
    ],
)
def test_an_effect_cut_off_by_a_crash_goes_to_a_person(agent, desk, effect, choice, last):
    first = agent("start", DIE_IN=effect)
    approve(desk)
    assert first.wait(60) == -signal.SIGKILL
    expected, second = done(), agent()

    doubt = waiting(desk)
    assert "nobody knows whether it took effect" in doubt.summary
    assert done() == expected
    desk.resolve(FINANCE, doubt.id, choice, "found")
    expected += [approve(desk)] if choice == "retry" else []
    assert second.wait(60) == 0
    assert done() == expected + [last] * bool(last)


def test_a_frozen_process_that_wakes_after_losing_its_run_does_no_more(agent, desk, bay):
    first = agent("start", WAIT_IN="pay")
    payment = approve(desk)
    until(lambda: payment in done())
    # Frozen in the middle of a write, it would hold the embedded log's lock against everyone.
    with closing(sqlite3.connect(".sickbay/log.sqlite", timeout=60)) as writing:
        writing.execute("BEGIN IMMEDIATE")
        first.send_signal(signal.SIGSTOP)
        os.waitpid(first.pid, os.WUNTRACED)
    Path("go").touch()
    second = agent()
    desk.resolve(FINANCE, waiting(desk).id, "answer", "found")
    assert second.wait(60) == 0

    first.send_signal(signal.SIGCONT)
    assert first.wait(60) == 0
    assert done() == ["email hello", payment, "email found"]
    assert len(bay.events(RESUMES, type="run_released", waits_for=None)) == 1


def test_an_effect_that_a_person_retried_and_that_is_cut_off_again_goes_back_to_them(agent, desk):
    first = agent("start", DIE_IN="email r")
    approve(desk)
    assert first.wait(60) == -signal.SIGKILL
    second = agent(DIE_IN="email r")
    desk.resolve(FINANCE, waiting(desk).id, "retry")
    assert second.wait(60) == -signal.SIGKILL

    third = agent()
    until(lambda: third.poll() is not None or any(case.needs_person for case in desk.cases()))
    assert done().count("email receipt") == 2
    assert "nobody knows whether it took effect" in waiting(desk).summary
