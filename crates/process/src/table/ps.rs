//! Processes as `ps` shows them, for macOS.

use std::path::PathBuf;
use std::process::Command;

#[derive(Debug)]
pub struct Listing(Vec<Row>);

#[derive(Debug)]
struct Row {
    pid: u32,
    parent: u32,
    group: u32,
    program: PathBuf,
}

impl Listing {
    pub fn read() -> Option<Self> {
        let columns = ["pid=", "ppid=", "pgid=", "comm="].into_iter().flat_map(|column| ["-o", column]);
        let listed = Command::new("/bin/ps").arg("-A").args(columns).output().ok().filter(|ps| ps.status.success())?;
        let row = |line: &str| {
            let mut words = line.split_whitespace();
            let mut number = || words.next()?.parse().ok();
            Some(Row { pid: number()?, parent: number()?, group: number()?, program: words.last()?.into() })
        };
        Some(Self(String::from_utf8_lossy(&listed.stdout).lines().filter_map(row).collect()))
    }

    pub fn children(&self, parent: u32) -> Vec<u32> {
        self.0.iter().filter(|row| row.parent == parent).map(|row| row.pid).collect()
    }

    /// The members of a group that init has adopted.
    pub fn orphans(&self, group: u32) -> Vec<u32> {
        self.0.iter().filter(|row| row.parent == 1 && row.group == group).map(|row| row.pid).collect()
    }

    /// `ps` does not tell.
    pub fn caught_signals(&self, _pid: u32) -> Option<u64> {
        None
    }

    pub fn program(&self, pid: u32) -> Option<PathBuf> {
        self.0.iter().find(|row| row.pid == pid).map(|row| row.program.clone())
    }
}
