-- What a single replay, variant 0, has to show. Lengths are in the clock's unit.

CREATE VIEW alarms AS
SELECT
    "group", agent, to_timestamp(seconds) AS time, task, spells."end" - start AS lasted,
    is_true AS in_incident, reason
FROM spells JOIN agents USING (key)
WHERE variant = 0 AND alarm
ORDER BY position;

CREATE VIEW by_agent AS
SELECT
    "group", agent, scores,
    count(*) FILTER (variant = 0 AND alarm) AS isolations,
    count(*) FILTER (variant = -1 AND alarm) AS real_isolations,
    coalesce(sum(length) FILTER (variant = 0), 0) AS out_of_service,
    coalesce(sum(length) FILTER (variant = -1), 0) AS real_out_of_service,
    (scores - unjudged) / (scores + coalesce(steps, 0)) AS support
FROM agents LEFT JOIN unobserved USING (key) LEFT JOIN spells USING (key)
WHERE scores > 0
GROUP BY "group", agent, scores, unjudged, steps
ORDER BY isolations + real_isolations DESC, "group", agent;

CREATE VIEW by_incident AS
SELECT
    "group", agent, start, "end", note, replayed.caught IS NOT NULL AS has_scores, replayed.caught,
    if(replayed.caught, replayed.delay, NULL) AS delay, real.caught AS really_caught,
    if(real.caught, real.delay, NULL) AS real_delay
FROM faults
LEFT JOIN (FROM outcomes WHERE variant = 0) AS replayed USING (id)
LEFT JOIN (FROM outcomes WHERE variant = -1) AS real USING (id)
ORDER BY id;

-- The decisions that only one side made.
CREATE VIEW differences AS
SELECT "group", agent, task, state, previous, time, "offset", any_value(side) AS side
FROM (
    SELECT *, 'replayed' AS side FROM decisions(0) UNION ALL SELECT *, 'real' FROM decisions(-1)
)
GROUP BY ALL
HAVING count(*) = 1
ORDER BY "group", "offset";
