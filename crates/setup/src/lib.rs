//! Writes a first tidegate configuration from an application or a platform.
