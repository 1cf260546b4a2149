//! Turns agents' reports into tidegate's signals.
