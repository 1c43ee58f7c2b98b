"""Writing to the log, and asking the store."""

import subprocess
from contextlib import closing

from sickbay.replay import connect
from sickbay.streams.log import open_log
from sickbay.streams.settings import load_settings
from sickbay.streams.topics import Message, message
from support.processes import SICKBAY


def write(*events):
    with closing(open_log(load_settings())) as log:
        log.append([each if isinstance(each, Message) else message(each) for each in events])


def rows(query):
    with connect() as db:
        return db.sql(query).fetchall()


def sickbay(*arguments, **options):
    return subprocess.run([SICKBAY, *arguments], capture_output=True, text=True, **options)
