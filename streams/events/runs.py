"""What happened in a run. These events are its audit trail."""

from typing import Literal

from .base import Count, Event, Name, Share, Value
from .health import StepMode


class PayloadRef(Value):
    """Stands for text that is kept on the payloads topic, where it can be erased."""

    digest: Name
    """Salted, over the redacted payload."""
    size: Count
    chunks: Count


class RunEvent(Event):
    """Text from users or agents never stands in a field: `Client.send` files it in `payloads`."""

    run: Name
    payloads: dict[Name, PayloadRef] | None = None

    @property
    def key(self) -> str:
        return self.run


class RunStarted(RunEvent):
    type: Literal["run_started"] = "run_started"
    session: Name | None = None


class RunFinished(RunEvent):
    type: Literal["run_finished"] = "run_finished"
    status: Name
    """`succeeded`, `failed`, `cancelled`, or the reason for which the run was stopped."""


class Output(RunEvent):
    """One agent's try at one step. Payloads: `input`, `output`, `reasoning`, `error`, `review`."""

    type: Literal["output"] = "output"
    step: Count
    role: Name
    agent: Name
    mode: StepMode = "live"
    standby: bool = False
    version: Name | None = None
    epoch: Count | None = None
    used: bool
    """Whether this is the output that went downstream."""
    failed: bool = False
    confidence: Share | None = None
    error: Name | None = None
    """The exception's type."""
    seconds: float


class Takeover(RunEvent):
    type: Literal["takeover"] = "takeover"
    step: Count
    role: Name
    agent: Name
    standby: Name


class ModelCall(RunEvent):
    """Payloads: `request`, `response`, `error`."""

    type: Literal["model_call"] = "model_call"
    step: Count | None = None
    agent: Name | None = None
    mode: StepMode = "live"
    purpose: Literal["agent", "judge", "committee"] = "agent"
    model: Name
    simulated: bool = False
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost: float | None = None
    """In US dollars. Absent where the price is unknown."""
    error: Name | None = None
    seconds: float


class ToolCall(RunEvent):
    """Written before an effect and again after it. Payloads: `arguments`, `result`, `error`."""

    type: Literal["tool_call"] = "tool_call"
    call: Name
    step: Count | None = None
    agent: Name | None = None
    mode: StepMode = "live"
    tool: Name
    impact: Literal["low", "medium", "high", "critical"]
    status: Literal["started", "succeeded", "failed", "refused"]
    seconds: float | None = None


RUN_EVENTS = (RunStarted, RunFinished, Output, Takeover, ModelCall, ToolCall)
