"""Where alerts go, and when guard stops raise one."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from ..events.base import Value


def _is_http(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write the whole address, starting with https://")
    return url


SecretUrl = Annotated[SecretStr, AfterValidator(_is_http)]


class AlertSettings(Value):
    slack_url: SecretUrl | None = None
    """A Slack incoming webhook."""
    webhook_url: SecretUrl | None = None
    webhook_token: SecretStr | None = None
    """Sent to `webhook_url` as a bearer token."""
    window_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    threshold: Annotated[int, Field(ge=1)] = 1
    """How many stops or rejections of one kind in a window raise its alert."""
    messages_per_minute: Annotated[float, Field(gt=0, le=6000)] = 6
    """To each destination. Alerts that come faster share a message."""
    max_age_hours: Annotated[float, Field(gt=0)] = 24
    """An alert that could not be sent by then stays in the log only."""

    @property
    def has_destination(self) -> bool:
        return bool(self.slack_url or self.webhook_url)
