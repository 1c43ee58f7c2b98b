"""Limits on a run, and who may approve its actions."""

from ..events.base import Value


class GuardSettings(Value):
    pass


class ApprovalSettings(Value):
    pass
