//! Child process groups that never outlive their supervisor, for tidegate.
