//! Which processes belong to a command, and which of them should hear a signal.

#[cfg_attr(target_os = "linux", path = "table/proc.rs")]
#[cfg_attr(not(target_os = "linux"), path = "table/ps.rs")]
mod listing;

use rustix::process::Signal;

const SHELLS: [&str; 8] = ["sh", "ash", "bash", "busybox", "dash", "fish", "ksh", "zsh"];

/// A view of the machine's processes. On macOS it is a snapshot that takes a moment, so share one among groups.
#[derive(Debug)]
pub struct Table(Option<listing::Listing>);

impl Table {
    pub fn read() -> Self {
        Self(listing::Listing::read())
    }

    /// A command's processes that have no parent among the others, then the children of each that `descend` accepts,
    /// and so on. `None` where processes cannot be listed.
    pub(crate) fn walk(&self, watchdog: u32, group: u32, descend: impl Fn(u32) -> bool) -> Option<Vec<u32>> {
        let listing = self.0.as_ref()?;
        let (mut found, mut next) = ([listing.children(watchdog), listing.orphans(group)].concat(), 0);
        while let Some(&pid) = found.get(next) {
            if descend(pid) {
                found.extend(listing.children(pid));
            }
            next += 1;
        }
        Some(found)
    }

    /// Whether a shell's script handles `signal`. Shells catch INT by themselves, so that says nothing.
    pub(crate) fn traps(&self, shell: u32, signal: Signal) -> bool {
        let caught = self.0.as_ref().and_then(|listing| listing.caught_signals(shell));
        signal != Signal::INT && caught.is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
    }

    pub(crate) fn is_shell(&self, pid: u32) -> bool {
        let program = self.0.as_ref().and_then(|listing| listing.program(pid));
        program.is_some_and(|program| SHELLS.iter().any(|shell| program.ends_with(shell)))
    }
}
