"""What an agent's program imports."""

from .brakes import ActionRejected, Effect, Suspended, without_waiting
from .context import Run, Step, current_run, current_step, report
from .judge import Canary, Judge
from .role import Agent
from .stops import Interruption, RunStopped
from .supervisor import Supervisor

__all__ = [
    "ActionRejected",
    "Agent",
    "Canary",
    "Effect",
    "Interruption",
    "Judge",
    "Run",
    "RunStopped",
    "Step",
    "Supervisor",
    "Suspended",
    "current_run",
    "current_step",
    "report",
    "without_waiting",
]
