//! The simulator itself, against queueing theory and known answers. The policy is tested in `scenarios`.

mod arrivals;
mod compare;
mod history;
mod world;
