"""The senders' lease and progress. They live in the log, so they work alike on both backends."""

import time
import uuid

from ..events.deliveries import Delivered, DeliveryTurn
from ..fold import Logged, decode
from ..log.base import Log
from ..log.scan import scan
from ..topics import DELIVERIES, message

LEASE_SECONDS = 30.0

_RACERS = 32
"""Each turn carries the whole state, so only the last few records need to be read."""


class Turns:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._me = uuid.uuid4().hex
        self._latest = Logged(0, 0, DeliveryTurn(group="sickbay", turn=0))
        self._position = 0

    def refresh(self) -> dict[str, Delivered]:
        ((partition, end),) = self._log.ends([DELIVERIES]).items()
        start = max(self._position, end - _RACERS, self._log.starts([DELIVERIES])[partition])
        for batch in scan(self._log, {partition: end}, {partition: start}):
            for record in decode(batch):
                if isinstance(record, Logged) and _turn(record).turn > _turn(self._latest).turn:
                    self._latest = record
        self._position = end
        return dict(_turn(self._latest).destinations)

    def take(self) -> bool:
        """Succeeds only if no other sender has written since `refresh`."""
        standing = _turn(self._latest)
        held_for = abs(time.time() - self._latest.appended / 1000)
        if standing.holder not in (None, self._me) and held_for < LEASE_SECONDS:
            return False
        self._write(self._me, standing.destinations)
        return _turn(self._latest).holder == self._me

    def hand_back(self, destinations: dict[str, Delivered]) -> None:
        self._write(None, destinations)

    def _write(self, holder: str | None, destinations: dict[str, Delivered]) -> None:
        turn = _turn(self._latest).turn + 1
        event = DeliveryTurn(group="sickbay", turn=turn, holder=holder, destinations=destinations)
        self._log.append([message(event)])
        self.refresh()


def _turn(record: Logged) -> DeliveryTurn:
    assert isinstance(record.event, DeliveryTurn)
    return record.event
