"""The flat records that detectors read and write."""

from typing import Any, Final, NamedTuple

import numpy as np

Record = Any
"""One row of a structured array. Writing a field writes the array."""
Records = Any
"""A structured array. Numpy's own types cannot describe the fields."""

NORMAL, WATCH, ISOLATED, PROBING = range(4)
STATES: Final = ("NORMAL", "WATCH", "ISOLATED", "PROBING")

LIVE, TAKEOVER, PROBE, TRIAL, CANARY = range(5)
MODES = ("live", "takeover", "probe", "trial", "canary")

NEW, SCORES, PROBES, ADVICE, OPERATOR, SHARED_DROP, PROVIDER, JUDGE = range(8)
CAUSES = ("new", "scores", "probes", "advice", "operator", "shared_drop", "provider", "judge")

ABSENT = -1
"""For an integer that a score did not come with. An absent number is NaN."""


def record(**fields: Any) -> np.dtype[np.void]:
    """A record type from `name=type` or `name=(type, length)`. New records are all zeros."""
    return np.dtype(list(fields.items()), align=True)


SCORE = record(
    seat=np.int32,  # the agent's index in its group; ABSENT for a score that is not to be read
    channel=np.int32,  # the index of this agent's stream of this signal
    value=float,  # from 0, the worst, to 1
    rules=float,
    judge=float,
    time=float,  # seconds since 1970, by the score's own clock
    epoch=np.int64,
    task=np.int64,  # this and the next three are hashes of text
    session=np.int64,
    input=np.int64,
    version=np.int64,
    mode=np.int8,
    standby=bool,
    bad_input=bool,
)

POLICY = record(
    threshold=float,
    window=np.int64,
    watch_at=np.int64,
    isolate_at=np.int64,
    probe_every=np.int64,
    restore_after=np.int64,
    probes_keep_rules=bool,
    peer_margin=float,
    peer_min_scores=np.int64,
    false_per_1000=float,
    false_per_month=float,
    options=(float, 8),  # a detector's own, in the order in which it declares them
)

AGENT = record(
    seat=np.int64,
    row=np.int64,  # of the score behind the latest decision
    state=np.int64,
    previous=np.int64,
    revision=np.int64,
    epoch=np.int64,
    scores=np.int64,
    passes=np.int64,  # probes passed in a row
    level=float,
    pinned=bool,
    standby=bool,
    is_judge=bool,
    # A detector fills in the rest, and sets `news` to publish them with no change of state.
    news=bool,
    settled=bool,
    trial=bool,
    cause=np.int64,
    channel=np.int64,
    evidence=float,
    limit=float,
    baseline=float,
    recent=float,
    broken=np.int64,  # outputs that broke a rule
    dropped=np.int64,  # agents that dropped together, of so many peers
    peers=np.int64,
    threshold=float,
)
"""An agent's standing. A decision is a copy of it."""

CHANNEL = record(
    seat=np.int64,
    signal=np.int64,  # a hash of its name
    is_review=bool,  # the built-in signal, which comes with rules and a judge
    epoch=np.int64,
    waited=np.int64,  # scores since the agent was isolated in that epoch
)


class Group(NamedTuple):
    """All that is known of one group."""

    agents: Records
    policies: Records
    channels: Records
    memory: Records
    """The detector's own: a record for each agent,"""
    channel_memory: Records
    """one for each channel,"""
    group_memory: Records
    """and a single one for the group."""
