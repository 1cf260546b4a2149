//! Read-only readers of job queues for tidegate.
//!
//! A [`SourceConfig`] names a store and the library that fills it, and [`Connections::open`] gives its [`QueueReader`].
//! Each driver is behind a feature: `redis`, `postgres`, `mysql`, `sqlite`, `http` and `aws`.

// What the drivers share is compiled whichever of them are built.
#![cfg_attr(not(feature = "default"), allow(dead_code, unused_imports))]

mod config;
mod connections;
mod figures;
#[cfg(feature = "http")]
mod http;
mod layout;
mod reader;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
mod sql;
#[cfg(feature = "aws")]
mod sqs;
mod tally;
mod time;

pub use config::{
    BullmqConfig, CeleryConfig, DelayedJobConfig, GoodJobConfig, HttpConfig, PrometheusConfig, QueConfig, QuivrConfig,
    RabbitmqConfig, ResqueConfig, RqConfig, SidekiqConfig, SolidQueueConfig, SourceConfig, SqlConfig, SqsConfig,
};
pub use connections::Connections;
#[cfg(feature = "http")]
pub use http::QuivrReader;
pub use reader::{Claim, Error, QueueReader, Request, Roster, Stopping};

fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[cfg(any(feature = "redis", feature = "http"))]
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
