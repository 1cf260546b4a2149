//! The benchmark harness: each figure is printed beside its peer or baseline and its goal.

use std::time::{Duration, Instant};

/// Prints one row of results.
pub fn report(what: &str, figure: &str, beside: &str, goal: &str) {
    println!("{what:<58} {figure:>14} | {beside:<48} | goal: {goal}");
}

/// The median time of one call, over nine batches of `calls`.
pub fn time_per_call(calls: u32, mut call: impl FnMut()) -> Duration {
    let batch = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        start.elapsed() / calls
    };
    percentile((0..9).map(batch).collect(), 0.5)
}

/// The nearest-rank percentile, for a `share` from 0 to 1.
pub fn percentile(mut samples: Vec<Duration>, share: f64) -> Duration {
    samples.sort();
    samples[((samples.len() as f64 * share).ceil() as usize).clamp(1, samples.len()) - 1]
}

/// The CPU time that a process's live threads have used, on Linux.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).expect("a live process").flatten();
    let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
    Duration::from_nanos(stats.filter_map(|line| line.split(' ').next()?.parse::<u64>().ok()).sum())
}

/// A process's resident memory in megabytes, on Linux.
pub fn resident_mb(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).expect("a live process");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("a VmRSS line");
    line.trim().trim_end_matches(" kB").parse::<f64>().expect("a size") * 1024.0 / 1e6
}
