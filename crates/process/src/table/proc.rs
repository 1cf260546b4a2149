//! Processes as Linux's /proc shows them. Only the family is looked at, so a busy machine costs nothing more.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Listing;

impl Listing {
    pub fn read() -> Option<Self> {
        // A /proc from another pid namespace would name the wrong processes.
        let is_ours = fs::read_link("/proc/self").ok()? == Path::new(&std::process::id().to_string());
        (is_ours && Path::new("/proc/thread-self/children").exists()).then_some(Self)
    }

    pub fn children(&self, parent: u32) -> Vec<u32> {
        let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
        let lists: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
    }

    /// The watchdog adopts them, so they are among its children.
    pub fn orphans(&self, _group: u32) -> Vec<u32> {
        Vec::new()
    }

    /// A bit for each signal, from 1 up.
    pub fn caught_signals(&self, pid: u32) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigCgt:"))?.trim(), 16).ok()
    }

    pub fn program(&self, pid: u32) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{pid}/exe")).ok()
    }
}
