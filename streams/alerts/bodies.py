"""Alerts as the bodies of HTTP requests."""

import html
import re
from collections.abc import Sequence

from ..events.base import Alert
from ..links import path_of

_FOR_THE_INBOX = frozenset({"approval_requested", "outcome_unknown"})
_SHOWN_IN_SLACK = 10
_SLACK_CHARACTERS = 3000


def link(alert: Alert, console: str) -> str:
    """The console's page on which to act."""
    if alert.kind in _FOR_THE_INBOX:
        return f"{console}/inbox" + (f"#case{path_of(alert.subject)}" if alert.subject else "")
    if alert.agent:
        path = ["agents", alert.group, alert.agent]
    else:
        path = ["runs", alert.run] if alert.run else []
    return console + path_of(*path)


def for_webhook(alerts: Sequence[Alert], console: str) -> object:
    fields = {"id", "time", "group", "kind", "message", "agent", "run", "subject"}
    listed = [
        alert.model_dump(mode="json", include=fields) | {"link": link(alert, console)}
        for alert in alerts
    ]
    return {"v": 1, "alerts": listed}


def for_slack(alerts: Sequence[Alert], console: str) -> object:
    """Whatever an agent may have written stands in `plain_text`, and in no other field."""
    urgent_first = sorted(alerts, key=lambda alert: alert.kind not in _FOR_THE_INBOX)
    blocks: list[object] = []
    for alert in urgent_first[:_SHOWN_IN_SLACK]:
        blocks += _entry(f"{_title(alert)} in {alert.group}\n{alert.message}", link(alert, console))
    if rest := urgent_first[_SHOWN_IN_SLACK:]:
        blocks += _entry(f"And {len(rest)} more: {_titles(rest)}", console)
    return {
        "text": f"sickbay: {_titles(urgent_first)}",
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _entry(text: str, url: str) -> list[object]:
    inert = html.escape(text.replace("://", "[:]//"), quote=False)[:_SLACK_CHARACTERS]
    plain = {"type": "plain_text", "text": inert, "emoji": False}
    anchor = f"<{html.escape(url, quote=False)}|Open in the console>"
    # Slack would refuse the whole message for a link that long names have made too long.
    links = [{"type": "mrkdwn", "text": anchor, "verbatim": True}]
    context = [{"type": "context", "elements": links}] if len(anchor) <= _SLACK_CHARACTERS else []
    return [{"type": "section", "text": plain}, *context]


def _title(alert: Alert) -> str:
    return " ".join(re.findall("[A-Za-z0-9]+", alert.kind))[:40].capitalize() or "Alert"


def _titles(alerts: Sequence[Alert]) -> str:
    return ", ".join(list(dict.fromkeys(map(_title, alerts)))[:5])
