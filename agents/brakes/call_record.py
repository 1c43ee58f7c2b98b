"""One tool call's entries in the audit trail."""

from datetime import UTC, datetime
from typing import Literal

from ...streams.events.brakes import Sampled
from ...streams.events.runs import ToolCall
from ..context import Run, Step
from ..router import lot
from .tools import Tool

Status = Literal["started", "succeeded", "failed", "refused"]


class CallRecord:
    def __init__(self, run: Run, step: Step | None, tool: Tool) -> None:
        self._brakes = run.link.brakes
        self._run = run
        self._step = step
        self._tool = tool
        self._is_kept = self._brakes.mode != "off" or tool.needs_approval
        self.id = self._brakes.next_call_id()
        self.seconds: float | None = None
        """Set once the tool has run."""

    def send(self, status: Status, **payloads: object) -> None:
        if self._is_kept:
            self._brakes.client.send(self._event(status), payloads)

    def store(self, status: Status, **payloads: object) -> bool:
        """Blocks until this and all before it are on local disk. False if the disk refused."""
        return not self._is_kept or self._brakes.client.record(self._event(status), payloads)

    def sample(self) -> None:
        share = self._brakes.guards(self._step).sample_share
        if self._tool.impact == "medium" and lot(self.id) < share:
            about = {"group", "time", "run", "call", "tool"}
            self._run.link.send(Sampled(**self._event("succeeded").model_dump(include=about)))

    def _event(self, status: Status) -> ToolCall:
        step = self._step
        return ToolCall(
            group=self._brakes.group,
            time=datetime.now(UTC),
            run=self._run.id,
            call=self.id,
            step=step.number if step else None,
            agent=step.agent if step else None,
            mode=step.mode if step else "live",
            tool=self._tool.name,
            impact=self._tool.impact,
            status=status,
            seconds=self.seconds,
        )
