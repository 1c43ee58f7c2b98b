"""What a health decision reads, and what it writes."""

import json
from typing import Literal

from ..settings.health import GroupHealth
from .base import Count, Event, Name, Share, Signed

State = Literal["NORMAL", "WATCH", "ISOLATED", "PROBING"]
StepMode = Literal["live", "takeover", "probe", "trial", "canary"]
"""Why a step ran. A trial is a standby's unused try at a live input; a canary tests the judge."""


class Review(Event):
    """One score for one output: the supervisor's review, a probe's result or a user's signal."""

    type: Literal["review"] = "review"
    agent: Name
    """For a canary, the judge that was tested."""
    score: float | None = None
    """On the signal's scale. Absent when the role's judge was skipped or abstained."""
    signal: Name = "score"
    rules: Share | None = None
    """The share of rule checks that passed."""
    judge: Share | None = None
    judged: Literal["scored", "skipped", "abstained"] | None = None
    failed: bool | None = None
    """The reviewer's verdict, after any committee."""
    mode: StepMode = "live"
    role: Name | None = None
    standby: bool = False
    version: Name | None = None
    """Of the agent's prompt or model."""
    epoch: Count | None = None
    """From the agent's route when the output was made. A score from an older epoch is ignored."""
    task: Name | None = None
    """The run. Agents that score on the same task are compared on it."""
    step: Count | None = None
    session: Name | None = None
    input: Name | None = None
    """A digest of the input, so that a repeated input counts once."""
    bad_input: bool = False
    """An earlier step of the run had failed, so the agent may not be to blame."""


class Override(Signed):
    """An operator's word on one agent. A pin holds its present state until `unpin`."""

    type: Literal["override"] = "override"
    agent: Name
    action: Literal["isolate", "restore", "pin", "unpin", "rebaseline"]
    note: Name | None = None


class SettingsApplied(Signed):
    """New health settings for a group.

    An operator's always take effect. An agent announces its own at each start, and they take effect
    only if they differ from its last, so that a restart does not undo an operator's choice.
    """

    type: Literal["settings_applied"] = "settings_applied"
    source: Literal["operator", "agent"] = "operator"
    settings: GroupHealth


class Tick(Event):
    """Asks for an `Echo`, which shows that everything before it has been decided."""

    type: Literal["tick"] = "tick"


class Route(Event):
    """An agent's standing. Readers keep the highest `revision` for each agent."""

    type: Literal["route"] = "route"
    agent: Name
    state: State
    previous: State
    """Equal to `state` when only the advice below has changed."""
    revision: Count
    epoch: Count
    """How often the agent has left or re-entered service."""
    cause: Name
    reason: str
    """One sentence, with its numbers."""
    detector: Name
    task: Name | None = None
    source_offset: Count
    """Of the record that caused this, in the group's partition of the reviews topic."""
    signal: Name | None = None
    evidence: float
    limit: float
    baseline: float
    level: float
    """The agent's recent mean, from 0 to 1. With no agent in service, the highest serves."""
    threshold: float
    """Reviews below this are low."""
    settled: bool
    """False while the agent is new or suspected, so that the judge should see every output."""
    trial: bool = False
    """The whole group has dropped: try a standby on the same inputs."""
    pinned: bool = False

    @property
    def serving(self) -> bool:
        return self.state in ("NORMAL", "WATCH")

    @property
    def key(self) -> str:
        return json.dumps([self.group, self.agent])


class Echo(Event):
    """Answers the `Tick` with the same `id`, after the routes that came before it."""

    type: Literal["echo"] = "echo"

    @property
    def key(self) -> str:
        return json.dumps([self.group])


class SettingsInForce(Event):
    """The resolved settings that decide a group from `source_offset` on. Replay reads these."""

    type: Literal["settings_in_force"] = "settings_in_force"
    source: Literal["default", "monitor", "agent", "operator"]
    source_offset: Count
    settings: GroupHealth
    detector_version: Count
