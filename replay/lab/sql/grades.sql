-- From decisions to the figures by which settings are compared.

CREATE MACRO selected(place, since, until) AS
coalesce(place >= since AND place < until, isinf(since) AND isinf(until));

CREATE TABLE agents AS
SELECT
    key, "group", agent, first, last, first_offset, last_offset, sum(scores)::BIGINT AS scores,
    sum(unjudged)::BIGINT AS unjudged, sum(degraded)::BIGINT AS degraded
FROM signals
GROUP BY ALL;

-- The agents that each incident struck.
CREATE TABLE struck AS
SELECT id, key, start, "end", first, last FROM faults JOIN agents USING ("group", agent)
UNION ALL
SELECT id, key, start, "end", first, last
FROM (FROM faults WHERE "group" IS NULL OR agent IS NULL) AS fault
JOIN agents
    ON coalesce(fault."group", agents."group") = agents."group"
    AND coalesce(fault.agent, agents.agent) = agents.agent;

-- Stretches out of service. An alarm is one that a detector began within the selected range, and
-- it is true if it began during an incident of its agent.
CREATE TABLE spells AS
WITH turns AS (
    SELECT
        variant, key, state, by_operator, position, "offset", task, seconds, reason, place AS start,
        lead(place) OVER later AS "end"
    FROM moves
    WHERE (state >= 2) <> (previous >= 2)
    WINDOW later AS (PARTITION BY variant, key ORDER BY position, "offset")
)
SELECT
    turns.* EXCLUDE state,
    NOT by_operator AND selected(turns.start, since, until) AS alarm,
    EXISTS (
        FROM struck WHERE struck.key = turns.key AND turns.start BETWEEN struck.start AND struck."end"
    ) AS is_true,
    if(first IS NULL, 0, greatest(least(turns."end", last) - greatest(turns.start, first), 0)) AS length
FROM turns JOIN agents USING (key), scope
WHERE state >= 2;

CREATE VIEW variants AS SELECT unnest(range(-1, variants))::INTEGER AS variant FROM scope;

-- Each incident that the scores reach, under each variant. One that was missed counts as a delay
-- of its whole length.
CREATE TABLE outcomes AS
WITH reached AS (
    SELECT id, greatest(start, min(first)) AS start, least("end", max(last)) AS "end"
    FROM struck
    WHERE start <= last AND "end" >= first
    GROUP BY id, struck.start, struck."end"
), hits AS (
    SELECT
        variant, id, min(spell.start) AS caught_at,
        count(*) FILTER (spell."end" <= struck."end") AS early_restores,
        sum(least(spell."end", struck."end", last) - spell.start) AS covered,
        arg_max_null(spell."end", spell.start) AS restored_at
    FROM spells AS spell
    JOIN struck ON struck.key = spell.key AND spell.start BETWEEN struck.start AND struck."end"
    WHERE alarm
    GROUP BY ALL
)
SELECT
    variant, id, caught_at IS NOT NULL AS caught,
    coalesce(caught_at, "end" + tick) - start AS delay,
    CASE WHEN caught_at < "end" THEN least(covered / ("end" - caught_at), 1) WHEN caught THEN 1 END
        AS share_isolated,
    coalesce(early_restores, 0) AS early_restores,
    if(restored_at > "end", restored_at - "end" - tick, NULL) AS restore_delay
FROM variants CROSS JOIN reached CROSS JOIN scope LEFT JOIN hits USING (variant, id);

CREATE VIEW totals AS
SELECT
    sum(scores)::BIGINT AS scores, sum(unjudged)::BIGINT AS unjudged,
    sum(scores - degraded)::BIGINT AS healthy, min(first) AS first, max(last) AS last,
    sum(last - first + tick) AS service
FROM agents, scope;

-- With no incidents to go by, no isolation is called false.
CREATE TABLE grades AS
WITH alarms AS (
    SELECT
        variant, count(*) FILTER (alarm) AS isolations,
        count(*) FILTER (alarm AND NOT is_true) AS false_isolations, sum(length) AS out_of_service
    FROM spells
    GROUP BY variant
), caught AS (
    SELECT
        variant, count(*) AS incidents, count(*) FILTER (caught) AS caught, avg(delay) AS delay,
        avg(share_isolated) AS share_isolated, avg(early_restores) AS early_restores,
        avg(restore_delay) AS restore_delay
    FROM outcomes
    GROUP BY variant
)
SELECT
    variant,
    coalesce(isolations, 0) AS isolations,
    coalesce(out_of_service, 0) AS out_of_service,
    coalesce(out_of_service / nullif(service, 0), 0) AS share_out_of_service,
    if(incidents > 0, coalesce(false_isolations, 0), NULL) AS false_isolations,
    if(incidents > 0, 1000 * coalesce(false_isolations, 0) / greatest(healthy, 1), NULL)
        AS false_per_1000,
    caught.* EXCLUDE variant
FROM variants LEFT JOIN alarms USING (variant) LEFT JOIN caught USING (variant), totals;

CREATE MACRO state_name(state) AS ['NORMAL', 'WATCH', 'ISOLATED', 'PROBING'][state + 1];

CREATE MACRO announcements(of_variant) AS TABLE
SELECT
    "group", agent, task, state_name(state) AS state, state_name(previous) AS previous,
    to_timestamp(seconds) AS time, "offset", evidence, "limit", cause, reason
FROM moves JOIN agents USING (key), scope
WHERE variant = of_variant AND selected(place, since, until)
    AND (state <> previous OR cause IN ('judge', 'shared_drop'))
ORDER BY position, "offset";

CREATE MACRO decisions(of_variant) AS TABLE FROM announcements(of_variant) WHERE state <> previous;
