-- Times are Unix seconds. Rows of history and roll-ups are ordered by (generation, seq), never by a clock.

CREATE TABLE tidegate_counters (
    name TEXT COLLATE "C" PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE tidegate_history (
    service TEXT COLLATE "C" NOT NULL,
    generation BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    is_snapshot BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (service, generation, seq)
);
CREATE INDEX tidegate_snapshots ON tidegate_history (service, generation, seq, at) WHERE is_snapshot = 1;

CREATE TABLE tidegate_rollups (
    service TEXT COLLATE "C" NOT NULL,
    resolution BIGINT NOT NULL,
    start BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (service, resolution, start, generation, seq)
);
CREATE INDEX tidegate_rollups_by_time ON tidegate_rollups (resolution, start);

CREATE TABLE tidegate_logs (
    log TEXT COLLATE "C" NOT NULL,
    id BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (log, id),
    UNIQUE (generation, seq)
);
CREATE INDEX tidegate_logs_by_subject ON tidegate_logs (log, subject, id, at);
CREATE INDEX tidegate_logs_by_time ON tidegate_logs (log, at);

CREATE TABLE tidegate_documents (
    kind TEXT COLLATE "C" NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX tidegate_documents_by_version ON tidegate_documents (kind, version);

-- The rest coordinates nodes. It is not copied or backed up.

CREATE TABLE tidegate_nodes (
    id BIGINT PRIMARY KEY,
    beats BIGINT NOT NULL DEFAULT 0,
    joined_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    renewed_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE tidegate_wants (
    node BIGINT PRIMARY KEY REFERENCES tidegate_nodes ON DELETE CASCADE,
    groups TEXT NOT NULL
);

CREATE TABLE tidegate_leases (
    target TEXT COLLATE "C" PRIMARY KEY,
    node BIGINT NOT NULL REFERENCES tidegate_nodes ON DELETE CASCADE,
    generation BIGINT NOT NULL
);
CREATE INDEX tidegate_leases_by_generation ON tidegate_leases (generation);

CREATE TABLE tidegate_mail (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    target TEXT COLLATE "C" NOT NULL,
    sent_at TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp(),
    body BYTEA NOT NULL
);
