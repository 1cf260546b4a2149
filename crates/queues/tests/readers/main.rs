//! The readers against real stores.

mod config;
mod contract;
mod general;
mod recordings;
mod redis_connections;
mod redis_libraries;
mod sql_connections;
mod sql_libraries;
mod support;
