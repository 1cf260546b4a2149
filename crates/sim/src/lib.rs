//! Job-level simulation and replay of tidegate's policy.
