"""What has been removed from the trail on purpose, by the word of a trusted key."""

from collections.abc import Iterable
from datetime import datetime

from ..events.audit import Erased, Expired
from ..fold import Logged, decode
from ..log.base import Log
from ..log.scan import scan
from ..signing import Keyring
from ..topics import REMOVALS


class Removals:
    def __init__(self, log: Log, keyring: Keyring) -> None:
        self.offsets: dict[str, int] = {}
        """For each chain, the first offset that must still be there."""
        self.payloads_before: datetime | None = None
        self.segments_before: datetime | None = None
        self.erased: dict[str, int] = {}
        self.objections: list[tuple[int, str]] = []
        for batch in scan(log, log.ends([REMOVALS])):
            for record in decode(batch):
                if not isinstance(record, Logged):
                    self.objections.append(record)
                    continue
                assert isinstance(record.event, Erased | Expired)
                if objection := keyring.objection(record.event):
                    self.objections.append((record.offset, objection))
                else:
                    self._note(record.event)

    def _note(self, event: Erased | Expired) -> None:
        if isinstance(event, Erased):
            self.erased[event.run] = max(event.before, self.erased.get(event.run, 0))
            return
        for chain, offset in event.offsets.items():
            self.offsets[chain] = max(offset, self.offsets.get(chain, 0))
        self.payloads_before = _latest([self.payloads_before, event.payloads_before])
        self.segments_before = _latest([self.segments_before, event.segments_before])


def _latest(times: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None)
