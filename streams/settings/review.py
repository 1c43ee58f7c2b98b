"""How the supervisor reviews an output, and what it does about a failed one."""

from typing import Annotated

from pydantic import Field

from ..events.base import Share, Value

AtLeastOne = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]


class ReviewSettings(Value):
    enabled: bool = True
    judge_share: Share = 0.3
    """Of a settled agent's outputs, the share that the judge sees."""
    judge_timeout: Seconds = 60
    """For a judge that is a function. A model has its own."""
    committee: bool = True
    committee_temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    committee_on_rule_failure: bool = False
    attempts: AtLeastOne = 2
    """How many agents may try one step of a pure role."""
    review_takeovers: bool = True

    shadows_per_hour: AtLeastOne = 600
    """The budget for one agent's probes and trials, or one judge's canaries, in each process."""
    shadows_at_once: AtLeastOne = 4
    shadow_timeout: Seconds = 300
    """For the probes and trials of a role that has no timeout."""
    canary_every: AtLeastOne = 100
    canary_every_in_doubt: AtLeastOne = 10
    """While any primary of the group is unsettled or on trial."""

    startup_wait: Annotated[float, Field(ge=0)] = 3
    """How long a new process waits to learn the routes before it serves without them."""
    simulation: bool = False
    """Makes runs repeatable: scores carry no time, and shadows run in line, with no budget."""
    feedback_patience: Seconds = 60
    """How long feedback waits for its run to appear in the log."""
