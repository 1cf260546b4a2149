//! A seeded, job-by-job simulation of a service under tidegate's real policy and guards.
//!
//! ```
//! use tidegate_policy::{Kind, Settings};
//! use tidegate_sim::{Event, Load, Scenario};
//!
//! let load = Load::steady(3600.0, 5.0).burst(600.0, 2000);
//! let scenario = Scenario { boot: 45.0, ..Scenario::new(Settings::new(Kind::Worker, 30.0, 20), load) };
//! let outcome = scenario.during(1800.0..2400.0, Event::Pin(12)).run();
//! assert_eq!(outcome.counts(1800.0..2400.0), (12, 12), "{}", outcome.story(0.0..3600.0));
//! ```

pub mod arrivals;
mod chart;
mod compare;
mod fleet;
pub mod history;
mod load;
mod outcome;
mod scenario;
mod service;
mod shape;
mod source;
mod words;
mod world;

pub use compare::{Comparison, Entry, Inputs, ample_max, compare};
pub use load::{Job, JobLength, Load};
pub use outcome::{Outcome, Step, Summary, Tally};
pub use scenario::{Event, Scenario, Signals, Unfit};
pub use shape::Shape;
pub use world::run_together;
