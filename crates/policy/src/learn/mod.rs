//! What the user is not asked for: boot time, slots, job length, a replica's pace and the arrivals.

mod arrivals;
mod boots;
mod drain;
mod mean;
mod meter;
mod overtaking;
mod slots;
mod uncounted;
mod window;

pub use arrivals::Arrivals;
pub use boots::Boots;
pub use mean::Mean;
pub use meter::{Context, Flow, Meter};
