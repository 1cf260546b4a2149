//! The server's side of tidegate's blue/green gate.
