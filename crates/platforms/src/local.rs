//! Replicas as supervised processes on this machine.
