//! tidegate's HTTP server: ingest, API and dashboard.
