//! Time-outs, retries, quotas and read-back above any tidegate platform.
