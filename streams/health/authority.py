"""Which overrides and settings take effect in a group."""

import hashlib
from dataclasses import dataclass, field
from functools import cache

from ..events.base import Signed
from ..settings.health import GroupHealth
from ..signing import Keyring

_REMEMBERED = 64


@dataclass
class Authority:
    used: list[tuple[float, str]] = field(default_factory=list[tuple[float, str]])
    """The time and id of the latest signed events, oldest first."""
    said: dict[str, str] = field(default_factory=dict[str, str])
    """For agents and for the monitor, a digest of the settings that they last announced."""

    def is_copy(self, event: Signed) -> bool:
        return any(used == event.id for _, used in self.used)

    def objection(self, event: Signed, keyring: Keyring) -> str | None:
        """Why the event must not take effect. If there is no reason, it is now used up."""
        if reason := keyring.objection(event):
            return reason
        assert event.time
        assert event.id
        signed_at = event.time.timestamp()
        if len(self.used) == _REMEMBERED and signed_at <= self.used[0][0]:
            return "the event was signed too long ago to be told from a copy; send it again"
        self.used = sorted([*self.used, (signed_at, event.id)])[-_REMEMBERED:]
        return None

    def is_news(self, source: str, digest: str) -> bool:
        """Whether a source has changed its mind. At first, each is taken to want the defaults."""
        if self.said.get(source, _default_digest()) == digest:
            return False
        self.said[source] = digest
        return True


def digest(settings: GroupHealth) -> str:
    return hashlib.sha256(settings.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


@cache
def _default_digest() -> str:
    return digest(GroupHealth())
