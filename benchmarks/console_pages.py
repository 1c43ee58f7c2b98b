"""How long each page of the console takes to load in Chromium, over a large history.

Simulated events go through the embedded log, the monitor and the materialiser, which takes some
minutes. Name a `--folder` to keep them for the next time. While pages are timed, 100 more events
arrive each second.
"""

import argparse
import math
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import rig
from playwright.sync_api import sync_playwright

from sickbay.agents import Supervisor, Suspended
from sickbay.streams.brakes.people import People
from sickbay.streams.log import open_log
from sickbay.streams.processors import processors
from sickbay.streams.settings import load_settings
from sickbay.streams.status import lag
from sickbay.streams.topics import GUARDS, OUTPUTS, REVIEWS, Message

EVENTS_A_RUN = 33
DAYS = 30
LOADS = 7
PAGES = [
    "/",
    "/?group=group-7",
    "/agents/group-7/agent-0",
    "/agents/group-7/agent-0?span=30d",
    "/inbox",
    "/runs",
    "/runs/run-1007",
    "/figures",
    "/figures?span=all",
    "/replay?group=group-7",
]
LOADED = "performance.getEntriesByType('navigation')[0].loadEventEnd"
REPLAYED = "performance.getEntries().find((each) => each.name.includes('/result')).responseEnd"


def run_of(number, groups, seconds, chance):
    """One step by each of a group's ten agents. The first is degraded in 50 tasks of 1,000."""
    group, run = f"group-{number % groups}", f"run-{number}"
    common = f'"group":"{group}","time":"{datetime.fromtimestamp(seconds, UTC).isoformat()}"'

    def event(kind, fields, topic=OUTPUTS):
        key = group if topic in (REVIEWS, GUARDS) else run
        about = f'"{"task" if topic is REVIEWS else "run"}":"{run}"'
        return Message(
            topic, key.encode(), f'{{"type":"{kind}",{common},{about},{fields}}}'.encode()
        )

    yield event("run_started", f'"session":"session-{number}"')
    for step in range(10):
        degraded = step == 0 and (number // groups + 37 * (number % groups)) % 1000 >= 950
        score = 0.4 if chance.random() < (0.6 if degraded else 0.02) else chance.randint(9, 10) / 10
        # An isolated agent comes back only by probes.
        mode = "probe" if step == 0 and number // groups % 3 == 0 else "live"
        agent = f'"step":{step},"agent":"agent-{step}"'
        role = f'{agent},"role":"agent-{step}"'
        cost = f'"input_tokens":400,"output_tokens":80,"cost":{chance.random() / 500:.6f}'
        yield event("model_call", f'{agent},"model":"m","simulated":true,{cost},"seconds":0.8')
        yield event("review", f'{role},"mode":"{mode}","score":{score}', REVIEWS)
        yield event("output", f'{role},"used":true,"seconds":1.0')
    yield event("tool_call", f'"call":"{run}","tool":"search","impact":"low","status":"succeeded"')
    if stopped := number % 97 == 0:
        stop = '"reason":"loop_detected","tool":"search","message":"search was called 3 times"'
        yield event("guard_stop", stop, GUARDS)
    yield event("run_finished", f'"status":"{"loop_detected" if stopped else "succeeded"}"')


def runs_in(log):
    return sum(log.ends([REVIEWS]).values()) // 10


def fill(log, runs, groups):
    chance, now = random.Random(1), time.time()
    for first in range(runs_in(log), runs, 300):
        numbers = range(first, min(runs, first + 300))
        times = (now - DAYS * 86_400 * (1 - number / runs) for number in numbers)
        pairs = zip(numbers, times, strict=True)
        log.append([each for number, at in pairs for each in run_of(number, groups, at, chance)])


def trickle(log, groups, stop):
    chance, runs = random.Random(2), runs_in(log)
    while not stop.wait(EVENTS_A_RUN / 100):
        runs += 1
        log.append(list(run_of(runs, groups, time.time(), chance)))


def ask_for_approvals(bay, count):
    refund = bay.tool("refund", impact="high")(lambda order: None)
    work = bay.workflow("work")(lambda order: refund(order))
    for order in range(count):
        with suppress(Suspended), bay.run(uuid.uuid4().hex):
            work(order)


def time_pages(address, token):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{address}/signin#token={token}")
        page.wait_for_selector("#pulse")
        print(f"{'page':36} median ms  worst ms")
        for path in PAGES:
            loads, results = [], []
            for _ in range(LOADS):
                assert page.goto(address + path).ok, path
                loads.append(page.evaluate(LOADED))
                if path.startswith("/replay"):
                    page.wait_for_selector("#verdict")
                    results.append(page.evaluate(REPLAYED))
            for name, times in ((path, loads), ("  until its result has come", results)):
                if times:
                    print(f"{name:36} {statistics.median(times):9.0f} {max(times):9.0f}")


def main(folder, events, agents):
    os.environ["SICKBAY_DATA_DIR"] = str(folder)
    runs, groups, stop = math.ceil(events / EVENTS_A_RUN), agents // 10, threading.Event()
    with closing(open_log(load_settings())) as log:
        fill(log, runs, groups)
    with Supervisor("group-0") as bay, rig.start_up(stdout=subprocess.PIPE, text=True) as up:
        try:
            line = next(line for line in up.stdout if line.startswith("Console: "))
            address, log = line.split()[1].partition("/signin")[0], bay.client.log
            folds = processors(bay.settings, monitor=False)
            while any(lag(log, each) for each in folds) or rig.store_lag():
                time.sleep(1)
            print(f"{sum(log.ends([REVIEWS, OUTPUTS, GUARDS]).values()):,} events", flush=True)
            ask_for_approvals(bay, 30)
            token = People(bay.settings).add(uuid.uuid4().hex, ["view", "approve"], "on-call")
            threading.Thread(target=trickle, args=(log, groups, stop), daemon=True).start()
            time_pages(address, token)
        finally:
            stop.set()
            up.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--agents", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.folder or Path(scratch), options.events, options.agents)
