//! Lets only the active cluster's workers work in a blue/green release.
