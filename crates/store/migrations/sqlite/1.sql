-- Times are Unix seconds. Rows of history and roll-ups are ordered by (generation, seq), never by a clock.

CREATE TABLE tidegate_counters (
    name TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE tidegate_history (
    service TEXT NOT NULL,
    generation INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    is_snapshot INTEGER NOT NULL,
    at REAL NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (service, generation, seq)
) STRICT;
CREATE INDEX tidegate_snapshots ON tidegate_history (service, generation, seq, at) WHERE is_snapshot = 1;

CREATE TABLE tidegate_rollups (
    service TEXT NOT NULL,
    resolution INTEGER NOT NULL,
    start INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (service, resolution, start, generation, seq)
) STRICT;
CREATE INDEX tidegate_rollups_by_time ON tidegate_rollups (resolution, start);

CREATE TABLE tidegate_logs (
    log TEXT NOT NULL,
    id INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    subject TEXT NOT NULL,
    at REAL NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (log, id),
    UNIQUE (generation, seq)
) STRICT;
CREATE INDEX tidegate_logs_by_subject ON tidegate_logs (log, subject, id, at);
CREATE INDEX tidegate_logs_by_time ON tidegate_logs (log, at);

CREATE TABLE tidegate_documents (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    updated_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;
CREATE INDEX tidegate_documents_by_version ON tidegate_documents (kind, version);
