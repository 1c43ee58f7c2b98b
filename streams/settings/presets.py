"""The strategies B0 to B3, as settings that yield to any that are given explicitly."""

from typing import Any, Literal

Strategy = Literal["default", "B0", "B1", "B2", "B3"]

_FULL_REVIEW = {"review_takeovers": False, "judge_share": 1, "committee_on_rule_failure": True}
_WINDOW = {"detector": "window", "probes_keep_rules": False}

STRATEGIES: dict[Strategy, dict[str, Any]] = {
    "default": {},
    "B0": {"review": {"enabled": False}, "health": {"detector": "none"}},
    "B1": {"review": _FULL_REVIEW, "health": {"detector": "none"}},
    "B2": {"review": _FULL_REVIEW, "health": _WINDOW | {"window": 1, "isolate_at": 1}},
    "B3": {"review": _FULL_REVIEW, "health": _WINDOW},
}
