-- What a pass over the history fills in. A `place` is a task number or a time in seconds, by the
-- replay's clock, and a `key` stands for one agent of one group.

-- One row. A stretch from a place to the same place has the length `tick`.
CREATE TABLE scope (since DOUBLE, until DOUBLE, tick DOUBLE, variants INTEGER);

-- Decisions. States are numbered NORMAL, WATCH, ISOLATED, PROBING from 0; variant -1 is reality.
CREATE TABLE moves (
    variant INTEGER, key BIGINT, previous TINYINT, state TINYINT, by_operator BOOLEAN,
    position BIGINT, "offset" BIGINT, task VARCHAR, seconds DOUBLE, place DOUBLE,
    channel INTEGER, evidence DOUBLE, "limit" DOUBLE, threshold DOUBLE, cause VARCHAR,
    reason VARCHAR
);

-- The selected scores, added up. `first` and `last` are the places that the agent's group spans.
-- `total` and `squares` are of the `healthy` scores: those judged, and outside any incident.
CREATE TABLE signals (
    key BIGINT, "group" VARCHAR, agent VARCHAR, signal VARCHAR, channel INTEGER,
    first DOUBLE, last DOUBLE, first_offset BIGINT, last_offset BIGINT,
    scores BIGINT, unjudged BIGINT, degraded BIGINT, healthy BIGINT, total DOUBLE, squares DOUBLE
);

CREATE TABLE faults (
    id INTEGER, "group" VARCHAR, agent VARCHAR, start DOUBLE, "end" DOUBLE, note VARCHAR
);

CREATE TABLE sample (
    key BIGINT, place DOUBLE, value DOUBLE, lot DOUBLE,
    signal VARCHAR, mode VARCHAR, standby BOOLEAN, role VARCHAR
);

-- Steps that an agent would have served in the replay, but really sat out with no probe.
CREATE TABLE unobserved (key BIGINT, steps BIGINT);
