"""`sickbay up` as a user runs it, and waiting for what it decides."""

import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

from sickbay.streams.events.health import Tick
from sickbay.streams.fold import Logged, decode
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import ROUTING, message
from support.logs import until

SICKBAY = str(Path(sys.executable).with_name("sickbay"))


def start(*parts, **options):
    """All of `sickbay up` if no part is named. A single part runs in the returned process."""
    only = [f"--only={part}" for part in parts]
    command = [SICKBAY, "up", "--port=0", *only]
    return subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, **options})


def decided(log, groups, seconds=120):
    """Returns once a monitor has decided all that the log holds for these groups."""
    ticks = [Tick(group=group, id=uuid.uuid4().hex) for group in groups]
    waiting = {tick.id for tick in ticks}
    with closing(log.reader([ROUTING], log.ends([ROUTING]))) as reader:
        log.append([message(tick) for tick in ticks])

        def all_echoed():
            for batch in reader.poll(0.5):
                waiting.difference_update(r.event.id for r in decode(batch) if type(r) is Logged)
            return not waiting

        until(all_echoed, seconds)


def members(log):
    """How many workers share the partitions: none during a rebalance."""
    (response,) = log.ask(log._admin.describe_consumer_groups([load_settings().kafka.prefix]))
    (group,) = response.to_object()["groups"]
    return len(group["members"]) if group["state"] == "Stable" else 0
