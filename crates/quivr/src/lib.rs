//! tidegate's drop-in replacement for quivr-autoscaler.
