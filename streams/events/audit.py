"""What vouches for the audit trail, and what accounts for its gaps."""

from typing import Literal

from pydantic import AwareDatetime

from .base import Count, Name, Signed


class Seal(Signed):
    """The next links of one partition's hash chain. After a crash, two seals may overlap."""

    type: Literal["seal"] = "seal"
    chain: Name
    """`topic:partition`."""
    start: Count
    """Where the chain stood before these records."""
    previous: Name
    """Its head at that point."""
    offsets: tuple[Count, ...]
    digests: tuple[Name, ...]

    @property
    def key(self) -> str:
        return self.chain


class Erased(Signed):
    """A run's payloads were erased on request."""

    type: Literal["erased"] = "erased"
    run: Name
    before: Count
    """It covers the run's events below this offset."""

    @property
    def key(self) -> str:
        return self.run


class Expired(Signed):
    """What retention is about to remove."""

    type: Literal["expired"] = "expired"
    offsets: dict[Name, Count] = {}
    """For each chain, the first offset that is kept."""
    payloads_before: AwareDatetime | None = None
    segments_before: AwareDatetime | None = None
