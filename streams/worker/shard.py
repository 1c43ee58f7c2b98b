"""One partition's state, and the changelog records that make it last.

A changelog that overwrites its keys can be rolled back: a worker wakes after losing its partition,
writes old state, and compaction keeps that. So no record is ever overwritten here. Each carries
in its key the position in the source at which it was written. A snapshot is the states that
changed, then a marker, then tombstones for what they replace. To recover is to take the highest
marker, and each key's highest state up to it. Old or unfinished snapshots thus change nothing.
"""

import struct
from collections import defaultdict
from collections.abc import Mapping

from ..fold import Checkpoint

Record = tuple[bytes, bytes | None]

_OFFSET = struct.Struct(">q")
_MARKER = Checkpoint(0, b"")


class Shard:
    def __init__(self) -> None:
        self.position = 0
        """The next offset to fold. The checkpoints reflect every record before it."""
        self.checkpoints: dict[str, Checkpoint] = {}
        self.unsent: list[Record] = []
        """The shell removes these once they are in the changelog."""
        self._changed: set[str] = set()
        self._snapshot_at = 0
        # What the changelog holds, by key and position. Markers have no key.
        self._logged: dict[str | None, dict[int, Checkpoint]] = defaultdict(dict)

    def advance(self, position: int, checkpoints: Mapping[str, Checkpoint]) -> None:
        self.position = position
        self.checkpoints.update(checkpoints)
        self._changed.update(checkpoints)

    def snapshot(self) -> None:
        """Adds to `unsent` what has changed."""
        if self.position == self._snapshot_at:
            return
        changes = [*((key, self.checkpoints[key]) for key in self._changed), (None, _MARKER)]
        tombstones: list[Record] = []
        for key, checkpoint in changes:
            logged = self._logged[key]
            for position in [position for position in logged if position < self.position]:
                del logged[position]
                tombstones.append((_record_key(position, key), None))
            logged[self.position] = checkpoint
            value = _OFFSET.pack(checkpoint.offset) + checkpoint.state
            self.unsent.append((_record_key(self.position, key), value))
        self.unsent += tombstones
        self._changed.clear()
        self._snapshot_at = self.position

    def restore(self, record_key: bytes, value: bytes | None) -> None:
        """Takes in a changelog record. It has no effect before `resume`."""
        position, is_state, key = record_key.decode().partition(":")
        logged = self._logged[key if is_state else None]
        if value is None:
            logged.pop(int(position), None)
        else:
            (offset,) = _OFFSET.unpack_from(value)
            logged[int(position)] = Checkpoint(offset, value[_OFFSET.size :])

    def resume(self) -> None:
        """Moves to the changelog's latest whole snapshot, unless it is already further on."""
        latest = max(self._logged[None], default=0)
        if latest <= self.position:
            return
        self.position = self._snapshot_at = latest
        self._changed.clear()
        self.checkpoints = {
            key: logged[max(whole)]
            for key, logged in self._logged.items()
            if key is not None and (whole := [at for at in logged if at <= latest])
        }


def _record_key(position: int, key: str | None) -> bytes:
    return (str(position) if key is None else f"{position}:{key}").encode()
