//! tidegate's history, settings and leases on SQLite and PostgreSQL.
