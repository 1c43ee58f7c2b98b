"""Reading a log back, and running a program that writes to one."""

import subprocess
import sys
import textwrap
import time
from contextlib import closing

from sickbay.streams.log import open_log
from sickbay.streams.log.scan import scan
from sickbay.streams.settings import load_settings

PRELUDE = """
import os, signal, sys
from sickbay.streams.client import Client
from sickbay.streams.events.health import Review
from sickbay.streams.settings import load_settings
client = Client(load_settings())
def review(agent="a"): return Review(group="g", agent=agent, score=1)
"""


def records(log, topic):
    """Every (key, value), in offset order within each partition."""
    batches = scan(log, log.ends([topic]), log.starts([topic]))
    return [record for batch in batches for record in zip(batch.keys, batch.values, strict=True)]


def logged(topic, settings=None):
    with closing(open_log(settings or load_settings())) as log:
        return [topic.decode(value) for _, value in records(log, topic)]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def run_script(body, returncode=0):
    """Runs `body` in a process of its own, where `client` and `review()` are at hand."""
    code = PRELUDE + textwrap.dedent(body)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == returncode, done.stderr
    return done
