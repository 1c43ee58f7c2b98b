"""How the supervisor reviews an output, and what it does about a failed one."""

from ..events.base import Share, Value


class ReviewSettings(Value):
    enabled: bool = True
    review_takeovers: bool = True
    judge_share: Share = 1
    """Of a settled agent's outputs, the share that the judge sees."""
    committee_on_rule_failure: bool = False
