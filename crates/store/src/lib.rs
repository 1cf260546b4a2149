//! tidegate's history, settings and leases, on SQLite or PostgreSQL.
//!
//! A [`Store`] keeps:
//!
//! - **history**: observations and snapshots of the policy, which replay exactly ([`Store::export`]);
//! - **roll-ups** of those observations, for charts ([`Store::series`]);
//! - two **logs**: changes of count, and who changed which setting ([`Store::changes`], [`Store::audit_log`]);
//! - versioned JSON **documents** ([`Store::get`], [`Store::apply`]);
//! - on PostgreSQL, the tables through which several nodes [coordinate](coordination).
//!
//! What a control loop records goes through one background writer, so it never waits for the database.

pub mod coordination;
mod copy;
mod database;
mod documents;
mod ephemeral;
mod error;
mod history;
mod location;
mod logs;
mod mirror;
mod open;
mod retention;
mod rollup;
mod session;
mod store;
mod tables;
mod writer;

pub use copy::Copied;
pub use documents::{Document, Edit};
pub use ephemeral::ephemeral_disk_warning;
pub use error::{Error, Result};
pub use history::{Entry, Export, Recorded, Resume, Snapshot};
pub use logs::{AuditRecord, ChangeRecord, Filter, Logged};
pub use mirror::Mirror;
pub use open::FORMAT;
pub use rollup::{Point, Series, Totals};
pub use store::Store;
pub use writer::Health;
