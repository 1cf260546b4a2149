//! Shares services among nodes by leases in the store.
