"""A file with a column for the agent and one for the score."""

from collections.abc import Iterator

from ...streams.errors import BadInput
from .options import ScoreOptions
from .table import Chunk, Table

NAMES = {
    "agent": ("agent", "agent_name", "agent_id"),
    "score": ("score",),
    "group": ("group",),
    "task": ("task", "task_id"),
    "rules": ("rules",),
    "judge": ("judge",),
    "time": ("time", "timestamp", "datetime", "date", "created_at"),
    "session": ("session", "session_id"),
    "signal": ("signal",),
}


def matches(table: Table) -> bool:
    return True


def chunks(table: Table, options: ScoreOptions) -> Iterator[Chunk]:
    if options.spans:
        raise BadInput(f"--spans is for Langfuse and Phoenix exports, and {table.path} is neither")
    return table.chunks(table.columns(NAMES, options.columns, needed=("agent", "score")))
