//! The pure guards, schedules and budgets between tidegate's policy and a platform.
