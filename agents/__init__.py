"""What an agent's program imports."""

from .context import Run, Step, current_run, current_step, report
from .judge import Canary, Judge
from .role import Agent
from .stops import Interruption, RunStopped
from .supervisor import Supervisor

__all__ = [
    "Agent",
    "Canary",
    "Interruption",
    "Judge",
    "Run",
    "RunStopped",
    "Step",
    "Supervisor",
    "current_run",
    "current_step",
    "report",
]
