//! Signed calls to AWS JSON APIs for tidegate.
