//! The clock that times leases.

use std::time::Duration;

/// It never steps back and, unlike `Instant`, runs on while the machine sleeps.
#[cfg(unix)]
#[inline]
pub fn now() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(target_os = "linux")]
    let now = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let now = clock_gettime(ClockId::Monotonic);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

#[cfg(not(unix))]
pub fn now() -> Duration {
    static ORIGIN: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    ORIGIN.elapsed()
}

/// [`now`], read afresh only when the kernel's tick has moved, which is far cheaper to find out. It may be one tick,
/// a few milliseconds, behind.
#[cfg(target_os = "linux")]
#[inline]
pub fn recent() -> Duration {
    use rustix::time::{ClockId, Timespec, clock_gettime};
    use std::cell::Cell;
    thread_local!(static LAST: Cell<Option<(Timespec, Duration)>> = const { Cell::new(None) });
    let tick = clock_gettime(ClockId::MonotonicCoarse);
    let reading = LAST.get().filter(|(last_tick, _)| *last_tick == tick).unwrap_or_else(|| (tick, now()));
    LAST.set(Some(reading));
    reading.1
}

#[cfg(not(target_os = "linux"))]
pub use now as recent;
