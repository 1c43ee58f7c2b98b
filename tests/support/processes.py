"""`sickbay up` as a user runs it, and waiting for what it does."""

import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

from sickbay.streams.events.health import Tick
from sickbay.streams.fold import Logged, decode
from sickbay.streams.log.scan import scan
from sickbay.streams.topics import ROUTING, message

SICKBAY = str(Path(sys.executable).with_name("sickbay"))


def start(*parts, **options):
    """All of `sickbay up` if no part is named. A single part runs in the returned process."""
    only = [f"--only={part}" for part in parts]
    return subprocess.Popen([SICKBAY, "up", *only], **{"stdout": subprocess.DEVNULL, **options})


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return outcome


def decided(log, groups, seconds=120):
    """Returns once a monitor has decided all that the log holds for these groups."""
    ticks = [Tick(group=group, id=uuid.uuid4().hex) for group in groups]
    waiting = {tick.id for tick in ticks}
    with closing(log.reader([ROUTING], log.ends([ROUTING]))) as reader:
        log.append([message(tick) for tick in ticks])

        def all_echoed():
            for batch in reader.poll(0.5):
                waiting.difference_update(event.id for event in _valid(batch))
            return not waiting

        eventually(all_echoed, seconds)


def logged(log, topic):
    """Every valid event on a topic, repeats included."""
    return [event for batch in scan(log, log.ends([topic])) for event in _valid(batch)]


def _valid(batch):
    return [record.event for record in decode(batch) if isinstance(record, Logged)]
