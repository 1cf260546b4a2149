//! tidegate's configuration file and its diagnostics.
