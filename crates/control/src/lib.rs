//! tidegate's control loops: one for each service.
