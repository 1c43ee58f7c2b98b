"""A fold has no clock but the log's, so this writes a record whenever something falls due."""

import threading
import time

from ..client import Client
from ..errors import LogUnavailable
from ..events.brakes import EVERY_GROUP, RollbackTick
from ..outage import Outage
from ..settings import Settings
from .ledger import Ledger

_ROLLBACK_CHECK_SECONDS = 3600


def run(settings: Settings, stop: threading.Event) -> None:
    """A service of `sickbay up`. Running several does no harm."""
    outage = Outage("Overdue approvals can no longer be used, but are not yet shown as expired")
    next_rollback_check = 0.0
    with Client(settings) as client:
        ledger = Ledger(client)
        while not stop.wait(1):
            if time.time() >= next_rollback_check:
                client.send(RollbackTick(group=EVERY_GROUP))
                next_rollback_check = time.time() + _ROLLBACK_CHECK_SECONDS
            try:
                ledger.refresh()
                ledger.tick(ledger.open())
                outage.over()
            except LogUnavailable as error:
                outage.failed(error)
