//! Platforms on loopback for tidegate's tests. Everything here panics on failure.
//!
//! A [`Fake`] imitates one platform's API over a small model, traps included. [`Kube`], [`Nomad`] and [`Moto`] run
//! other people's servers, and need the full set of test tools.

mod dialect;
mod fake;
mod real;
mod server;
mod world;

pub use fake::{APP, ENVIRONMENT, Fake, REGION, TOKEN};
pub use real::{Kube, Moto, Nomad};
pub use world::{Mishap, Request, Target, World};
