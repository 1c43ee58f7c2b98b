"""Settings to try, written as NAME=VALUE, and how they lie over those that held."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from pydantic import ValidationError

from ...detectors.machine import Detector
from ...streams.errors import BadSettings
from ...streams.settings import Scope, explain
from ...streams.settings.health import GroupHealth, HealthSettings

Changes = Mapping[str, object]
"""By the names under `[health]`. An option of your own detector is `options.NAME`."""


class Mismatch(BadSettings):
    """Each value is allowed, but not all of them together."""


def parse_changes(texts: Iterable[str]) -> dict[str, str]:
    changes: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise BadSettings(f"write {text!r} as NAME=VALUE, as in window=20")
        name = name.lower().replace("-", "_").removeprefix("health.").removeprefix("guards.")
        if changes.setdefault(name, value) != value:
            raise BadSettings(f"{name} is given twice; to try several values, use sickbay sweep")
    return changes


def changed(settings: GroupHealth, changes: Changes) -> GroupHealth:
    """The changes hold for the whole group, also over what single agents had of their own."""
    return GroupHealth(
        health=_changed(settings.health, changes),
        agents={agent: _changed(own, changes) for agent, own in settings.agents.items()},
        signals=settings.signals,
    )


def is_read(name: str, detector: Detector) -> bool:
    return (
        name == "detector"
        or name in detector.reads
        or name.removeprefix("options.") in detector.options
    )


def check_read(tried: Sequence[Changes], detectors: Mapping[str, Detector]) -> list[str]:
    """Refuses a change that none of the detectors would notice.

    If the detectors were chosen by name, the user knows which run, and only gets a caveat.
    """
    names = {name for changes in tried for name in changes}
    unread = sorted(n for n in names if not any(is_read(n, each) for each in detectors.values()))
    if not unread:
        return []
    finding = f"{' and '.join(sorted(detectors))} does not read {', '.join(unread)}"
    if "detector" not in names:
        raise BadSettings(f"{finding}; name a detector that does, as in --detector window")
    return [f"The detector {finding}."]


def spelled(changes: Changes) -> str:
    """As in `peer (window=20 isolate_at=5)`."""
    rest = " ".join(f"{name}={value}" for name, value in changes.items() if name != "detector")
    if "detector" not in changes:
        return rest
    return f"{changes['detector']} ({rest})" if rest else str(changes["detector"])


def apply_command(changes: Changes, group: str | None, agent: str | None = None) -> str:
    """The command that puts the changes live."""
    words = ["sickbay", "settings", "apply"]
    for option, value in (("--group", group), ("--agent", agent)):
        words += [option, value] if value else []
    for name, value in changes.items():
        words += ["--set", f"{name}={value}"]
    return shlex.join(words)


def _changed(health: HealthSettings, changes: Changes) -> HealthSettings:
    same_detector = changes.get("detector", health.detector) == health.detector
    options: dict[str, object] = dict(health.options) if same_detector else {}
    fields = health.model_dump() | {"options": options}
    for name, value in changes.items():
        (options if name.startswith("options.") else fields)[name.removeprefix("options.")] = value
    try:
        return Scope.model_validate({"health": fields}).health
    except ValidationError as error:
        kind = Mismatch if error.errors()[0]["loc"] == ("health",) else BadSettings
        raise kind(f"wrong setting: {explain(error, Scope)}") from None
