"""What a log cannot say: how an agent would have done on the steps that it really sat out."""

from ..store import Snapshot
from .database import Database, insert

# Where the agent was really out of service, less where the replay has it out too.
_UNSEEN_STRETCHES = """
WITH turns AS (
    SELECT
        key, "offset", lead("offset", 1, 1::BIGINT << 62) OVER earlier AS next_offset,
        last(if(variant = -1, state >= 2, NULL) IGNORE NULLS) OVER earlier AS really_out,
        last(if(variant = $variant, state >= 2, NULL) IGNORE NULLS) OVER earlier AS replayed_out
    FROM moves
    WHERE (state >= 2) <> (previous >= 2) AND variant IN (-1, $variant)
    WINDOW earlier AS (PARTITION BY key ORDER BY "offset", variant)
)
SELECT
    key, "group", agent, greatest("offset", first_offset - 1) AS after,
    least(next_offset, last_offset) AS through
FROM turns JOIN agents USING (key)
WHERE really_out AND replayed_out IS NOT TRUE AND through > after AND first_offset IS NOT NULL
"""

# The tasks in those stretches on which its role was scored, and it was not.
_UNOBSERVED = """
WITH roles AS (
    SELECT "group", agent, any_value(role) AS role
    FROM reviews SEMI JOIN stretches USING ("group", agent)
    GROUP BY ALL
), tasks AS (
    SELECT key, bool_or(review.agent = stretch.agent) AS observed
    FROM stretches AS stretch
    JOIN roles USING ("group", agent)
    JOIN reviews AS review
        ON review."group" = stretch."group" AND review.role IS NOT DISTINCT FROM roles.role
        AND review."offset" > after AND review."offset" <= through
    WHERE mode IN ('live', 'probe')
    GROUP BY key, coalesce(task, "offset"::VARCHAR)
)
SELECT key, count(*) AS steps FROM tasks WHERE NOT observed GROUP BY key
"""


def count_unobserved(db: Database, store: Snapshot, variant: int = 0) -> None:
    """Fills the table `unobserved`."""
    stretches = db.sql(_UNSEEN_STRETCHES, params={"variant": variant}).to_arrow_table()
    if len(stretches):
        store.db.register("stretches", stretches)
        insert(db, "unobserved", store.sql(_UNOBSERVED).to_dicts())
        store.db.unregister("stretches")
