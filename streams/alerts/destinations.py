"""Posting to Slack and to a webhook. Their addresses are secrets, and reach no log line."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

import httpx

from ..errors import SickbayError
from ..events.base import Alert
from ..settings.alerts import AlertSettings
from . import bodies

TIMEOUT_SECONDS = 5.0

_BAD_BODY = (400, 413, 422)


class NotDelivered(SickbayError):
    def __init__(self, why: str, *, retry_after: float = 0, for_good: bool = False) -> None:
        super().__init__(why)
        self.retry_after = retry_after
        self.for_good = for_good


@dataclass(frozen=True)
class Destination:
    name: str
    body: Callable[[Sequence[Alert], str], object]
    console: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    def post(self, alerts: Sequence[Alert]) -> None:
        """Raises `NotDelivered`."""
        body = self.body(alerts, self.console)
        # httpx logs every request's address.
        logging.getLogger("httpx").addFilter(self._keeps_the_secret)
        try:
            with httpx.stream(
                "POST", self.url, json=body, headers=self.headers, timeout=TIMEOUT_SECONDS
            ) as reply:
                pass
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise NotDelivered(f"alerts.{self.name}_url failed ({type(error).__name__})") from None
        if not reply.is_success:
            raise NotDelivered(
                f"alerts.{self.name}_url answered {reply.status_code}",
                retry_after=_seconds(reply.headers.get("Retry-After", "")),
                for_good=reply.status_code in _BAD_BODY,
            )

    def _keeps_the_secret(self, record: logging.LogRecord) -> bool:
        return str(httpx.URL(self.url)) not in record.getMessage()


def destinations(settings: AlertSettings, console: str) -> list[Destination]:
    nothing: dict[str, str] = {}
    token = settings.webhook_token
    bearer = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else nothing
    kinds = [
        ("slack", bodies.for_slack, settings.slack_url, nothing),
        ("webhook", bodies.for_webhook, settings.webhook_url, bearer),
    ]
    return [
        Destination(name, body, console, url.get_secret_value(), headers)
        for name, body, url, headers in kinds
        if url
    ]


def _seconds(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
