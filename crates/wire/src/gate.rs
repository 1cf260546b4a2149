//! Messages between a gate and its members.
