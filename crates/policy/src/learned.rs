//! What the policy knows about a service, for display.

use serde::{Deserialize, Serialize};

/// `None` is not known yet. Times are in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    /// From ordering a replica until it is ready.
    pub boot: Option<f64>,
    /// The mean length of a job or request.
    pub job_length: Option<f64>,
    /// The jobs or requests that one replica runs at once.
    pub slots: Option<f64>,
    /// The jobs or requests that one replica can finish in a second.
    pub pace: Option<f64>,
    /// Arrivals a second, now.
    pub rate: Option<f64>,
    /// The time after which the load repeats.
    pub period: Option<f64>,
    /// The count past which more replicas bring no more throughput.
    pub plateau: Option<u32>,
}
