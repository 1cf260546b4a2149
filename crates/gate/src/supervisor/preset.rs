//! How each job system is asked to stop.

use super::{Signal, Stop};
use std::time::Duration;

/// A job system's way of stopping without losing work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Preset {
    /// Its name, as `--preset` takes it.
    pub name: &'static str,
    /// Its signal, and a grace period well above the time that it takes by default.
    pub stop: Stop,
}

/// For workers that finish their jobs however long those take.
pub const DEFAULT_STOP: Stop = stop(Signal::TERM, 60);
/// For workers that give up after a time-out of their own, and put their jobs back. That is under half a minute by
/// default, but is often raised.
const SELF_LIMITED: Stop = stop(Signal::TERM, 5);

const fn stop(signal: Signal, minutes: u64) -> Stop {
    Stop { signal, grace: Duration::from_secs(60 * minutes) }
}

/// Every preset.
pub const PRESETS: &[Preset] = &[
    Preset { name: "sidekiq", stop: SELF_LIMITED },
    // TERM kills its running job.
    Preset { name: "resque", stop: stop(Signal::QUIT, 60) },
    Preset { name: "delayed_job", stop: DEFAULT_STOP },
    Preset { name: "que", stop: DEFAULT_STOP },
    Preset { name: "good_job", stop: DEFAULT_STOP },
    Preset { name: "solid_queue", stop: SELF_LIMITED },
    Preset { name: "oban", stop: SELF_LIMITED },
    Preset { name: "river", stop: DEFAULT_STOP },
    Preset { name: "laravel", stop: DEFAULT_STOP },
    Preset { name: "apalis", stop: DEFAULT_STOP },
    Preset { name: "celery", stop: DEFAULT_STOP },
    Preset { name: "rq", stop: DEFAULT_STOP },
    // It waits for up to ten minutes.
    Preset { name: "dramatiq", stop: stop(Signal::TERM, 15) },
    Preset { name: "bullmq", stop: DEFAULT_STOP },
    Preset { name: "asynq", stop: SELF_LIMITED },
];
