//! tidegate's alerts, heartbeat and report forwarding.
