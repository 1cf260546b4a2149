//! The watchdog's own name, on Linux. As a fork it would otherwise look like its supervisor, and a `pkill -9` meant
//! for that would leave nobody to clean up.

use rustix::fs::{Mode, OFlags, open};

const NAME: &[u8] = b"tg-watchdog";

pub struct Title {
    /// Where the command line is in memory.
    address: u64,
    command_line: Vec<u8>,
}

impl Title {
    /// Does the allocating, before the fork.
    pub fn prepare() -> Option<Self> {
        let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
        // Fields 48 and 49; the first two end at the last bracket.
        let mut bounds = stat.rsplit_once(')')?.1.split_whitespace().skip(45).map(str::parse::<u64>);
        let (address, end) = (bounds.next()?.ok()?, bounds.next()?.ok()?);
        let mut command_line = NAME.to_vec();
        command_line.resize(end.checked_sub(address)?.checked_sub(1)? as usize, 0);
        Some(Self { address, command_line })
    }

    /// Renames this process, as far as it is allowed to. It is async-signal-safe.
    pub fn assume(&self) {
        let for_writing = |path| open(path, OFlags::WRONLY, Mode::empty());
        let _ = for_writing(c"/proc/self/comm").and_then(|name| rustix::io::write(name, NAME));
        let _ = for_writing(c"/proc/self/mem")
            .and_then(|memory| rustix::io::pwrite(memory, &self.command_line, self.address));
    }
}
