"""The agent's side of guards and approvals."""

from .approval import without_waiting
from .errors import ActionRejected, EarlierFailure, Suspended
from .tools import Effect

__all__ = ["ActionRejected", "EarlierFailure", "Effect", "Suspended", "without_waiting"]
