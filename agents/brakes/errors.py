"""What the brakes raise, besides `RunStopped`. None of it counts against an agent."""

from ..stops import Interruption


class Suspended(Interruption):
    """The run goes on later. Let it pass up and out of the workflow."""

    def __init__(self, message: str, case_id: str | None = None) -> None:
        super().__init__("suspended", message)
        self.args = (message, case_id)
        self.case_id = case_id
        """What the run waits for, unless it only waits for a process to take it up."""


class ActionRejected(Interruption):
    """The tool was not run. An agent may catch this and try something else."""

    def __init__(self, message: str, case_id: str | None = None) -> None:
        super().__init__("rejected", message)
        self.args = (message, case_id)
        self.case_id = case_id


class EarlierFailure(Exception):
    """In a resumed run, stands for an exception that could not be kept."""
