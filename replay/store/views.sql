-- The views that users query. segment_files() maps each stored table to its files.

CREATE MACRO raw(event_type) AS TABLE
FROM read_parquet(
    coalesce(
        segment_files()[event_type],
        error('no event has the type ' || event_type || '; the table event_types lists them')
    ),
    hive_partitioning = false
);

CREATE MACRO events(event_type) AS TABLE
SELECT
    * EXCLUDE (v, type, repeat, id, client, seq, "offset", appended, topic, partition),
    id, client, seq, topic, partition, "offset", appended
FROM raw(event_type)
WHERE NOT repeat;

-- Without what the health monitor refused, such as a score off its scale or a forged signature.
CREATE MACRO accepted(event_type) AS TABLE
FROM events(event_type)
WHERE ("offset" << 16) + partition NOT IN (
    SELECT (source_offset << 16) + source_partition FROM raw('dead_letter')
    WHERE source_topic = 'reviews' AND source_offset < 1e14
);

CREATE VIEW event_types AS SELECT unnest(map_keys(segment_files())) AS type ORDER BY type;

CREATE VIEW gaps AS
SELECT unnest(
    gap_list()::JSON::STRUCT(
        topic VARCHAR, partition INTEGER, first_offset BIGINT, last_offset BIGINT, noticed TIMESTAMPTZ
    )[],
    recursive := true
);

-- Health

CREATE VIEW reviews AS FROM accepted('review');
CREATE VIEW overrides AS FROM accepted('override');
CREATE VIEW settings_in_force AS FROM events('settings_in_force');
CREATE VIEW route_changes AS FROM events('route');
CREATE VIEW decisions AS FROM route_changes WHERE state <> previous;

CREATE VIEW routes AS
SELECT DISTINCT ON ("group", agent) * FROM route_changes ORDER BY "group", agent, revision DESC;

CREATE VIEW imported_scores AS
SELECT "group", agent, task, signal, score, rules, judge, time, session, id, source, appended
FROM events('imported_score');

CREATE VIEW scores AS
SELECT
    "group", agent, task, signal, score, rules, judge, coalesce(time, appended) AS time, session,
    mode, NULL::VARCHAR AS source
FROM reviews
UNION ALL
SELECT "group", agent, task, signal, score, rules, judge, time, session, 'live', source
FROM imported_scores;

-- An incident is edited by writing its id again, so here the last copy holds and not the first.
CREATE VIEW incidents AS
SELECT "group", id, agent, start, "end", note, appended
FROM raw('incident')
QUALIFY row_number() OVER (
    PARTITION BY "group", coalesce(id, "offset"::VARCHAR) ORDER BY "offset" DESC
) = 1 AND NOT withdrawn;

-- Runs

CREATE VIEW run_starts AS FROM events('run_started');
CREATE VIEW run_ends AS FROM events('run_finished');
CREATE VIEW outputs AS FROM events('output');
CREATE VIEW takeovers AS FROM events('takeover');
CREATE VIEW model_calls AS FROM events('model_call');
CREATE VIEW tool_calls AS FROM events('tool_call');

-- A run id can be used again, so each start is paired with the next end. A suspension that was
-- followed by a start is neither an end nor a start.
CREATE VIEW runs AS
WITH marks AS (
    SELECT "group", run, "offset", coalesce(time, appended) AS time, session, NULL AS outcome
    FROM run_starts
    UNION ALL
    SELECT "group", run, "offset", coalesce(time, appended), NULL, status FROM run_ends
), unbroken AS (
    FROM marks
    WINDOW same_run AS (PARTITION BY "group", run ORDER BY "offset")
    QUALIFY if(
        outcome IS NULL,
        lag(outcome) OVER same_run IS DISTINCT FROM 'suspended',
        outcome <> 'suspended' OR lead("offset") OVER same_run IS NULL
    )
)
SELECT
    "group", run, session, time AS started,
    lead(if(outcome <> 'suspended', time, NULL)) OVER same_run AS finished,
    lead(outcome) OVER same_run AS status, "offset"
FROM unbroken
WINDOW same_run AS (PARTITION BY "group", run ORDER BY "offset")
QUALIFY outcome IS NULL;

-- Brakes

CREATE VIEW guard_stops AS FROM events('guard_stop');
CREATE VIEW tool_rejections AS FROM events('tool_rejected');
CREATE VIEW case_changes AS FROM events('case_changed');
CREATE VIEW samples AS FROM events('sampled');
CREATE VIEW sample_reviews AS FROM events('sample_reviewed');
CREATE VIEW kills AS FROM events('kill');

CREATE VIEW cases AS
SELECT DISTINCT ON (case_id) * FROM case_changes ORDER BY case_id, "offset" DESC;

-- The log itself

CREATE VIEW alerts AS FROM events('alert');

-- On a topic that no processor reads, only the store notices a record that is not an event.
CREATE VIEW dead_letters AS
SELECT DISTINCT ON (source_topic, source_partition, source_offset) *
FROM (
    SELECT source_topic, source_partition, source_offset, reason, appended FROM raw('dead_letter')
    UNION ALL
    SELECT topic, partition, "offset", reason, appended FROM raw('unreadable')
)
ORDER BY source_topic, source_partition, source_offset, appended;
