"""The limits on a run. Each rule returns why the run must stop, or `None`."""


def over_steps(step: int, limit: int) -> str | None:
    """`step` counts from 1, so a run may take exactly `limit` steps."""
    if step <= limit:
        return None
    return f"step {step} is past the limit of {limit}; raise guards.max_steps if that is healthy"


def over_cost(dollars: float, limit: float | None) -> str | None:
    """`dollars` is what the run has spent, plus all that it has reserved."""
    if limit is None or dollars <= limit:
        return None
    return f"the run could cost ${dollars:.4f}, past guards.cost_per_run of ${limit:g}"


def under_floor(confidence: float | None, floor: float) -> str | None:
    """A step that reports no confidence is never stopped for it."""
    if confidence is None or confidence >= floor:
        return None
    return f"the confidence {confidence:g} is below the floor of {floor:g}"
