-- Over the store: for each run, what the guards measure. A run id can be used again, so each event
-- belongs to the latest start before it. Probes and trials count against no run.

WITH starts AS (
    SELECT "group", run, "offset" AS start, started
    FROM runs
    WHERE ($group IS NULL OR "group" = $group)
), measures AS (
    SELECT
        "group", run, "offset", step, agent, NULL AS call, NULL AS cost, false AS unpriced,
        -- A try that reports no confidence is never stopped for it.
        if(error IS NULL, coalesce(confidence, 1), NULL) AS confidence, NULL AS status
    FROM outputs WHERE mode IN ('live', 'takeover')
    UNION ALL BY NAME
    SELECT "group", run, "offset", call FROM tool_calls WHERE mode IN ('live', 'takeover')
    UNION ALL BY NAME
    SELECT "group", run, "offset", cost, cost IS NULL AND error IS NULL AS unpriced
    FROM model_calls WHERE mode IN ('live', 'takeover')
    UNION ALL BY NAME
    SELECT "group", run, "offset", status FROM run_ends WHERE status <> 'suspended'
), steps AS (
    SELECT
        starts."group", starts.run, start, started, step, call,
        sum(cost) AS cost, bool_or(unpriced) AS unpriced, max(confidence) AS confidence,
        any_value(status) AS status, bool_or(agent = $agent) AS has_agent
    FROM measures ASOF JOIN starts
        ON measures."group" = starts."group" AND measures.run = starts.run AND "offset" > start
    WHERE epoch(started) >= $since AND epoch(started) < $until
    GROUP BY ALL
)
SELECT
    "group", run, started, any_value(status) AS status,
    -- The step that a real cap refused left no event of its own.
    count(step) + count(call) + count(*) FILTER (status = 'step_limit_exceeded') AS steps,
    round(coalesce(sum(cost), 0), 9) AS cost, min(confidence) AS confidence,
    coalesce(bool_or(unpriced), false) AS unpriced
FROM steps
GROUP BY "group", run, start, started
HAVING $agent IS NULL OR bool_or(has_agent)
ORDER BY started, start
