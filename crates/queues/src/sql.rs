//! The libraries that keep their jobs in a database.

mod backlog;
mod database;
mod delayed_job;
mod driver;
mod finished;
mod good_job;
mod index;
mod que;
mod query;
mod row;
mod solid_queue;

pub use database::Database;
pub use delayed_job::DelayedJob;
pub use good_job::GoodJob;
pub use que::Que;
pub use query::Query;
pub use solid_queue::SolidQueue;

use std::time::Duration;
use tidegate_wire::setting;

fn interval(configured: Option<setting::Duration>) -> Duration {
    configured.map_or(Duration::from_millis(500), |interval| interval.0)
}
