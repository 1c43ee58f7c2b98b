"""Reports a failure once when it starts and once when it ends, however often it is retried."""

import logging

from .errors import SickbayError

logger = logging.getLogger("sickbay")

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2.0


class Outage:
    def __init__(self, consequence: str) -> None:
        self._consequence = consequence
        self.error: Exception | None = None
        self.pause = _FIRST_PAUSE
        """How long to wait before the next try."""

    def failed(self, error: Exception) -> None:
        # Noted before it is logged, which lets another thread in.
        known, self.error = self.error, error
        if known:
            self.pause = min(2 * self.pause, _LONGEST_PAUSE)
        else:
            trace = None if isinstance(error, SickbayError) else error
            logger.warning("sickbay: %s. %s.", error, self._consequence, exc_info=trace)

    def over(self) -> None:
        if self.error:
            logger.info("sickbay: recovered from: %s", self.error)
            self.error, self.pause = None, _FIRST_PAUSE
