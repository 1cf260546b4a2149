//! The user's own programs read and set the count.
