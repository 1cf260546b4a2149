//! Which processes belong to a command, and which of them should hear a signal.

use std::collections::HashMap;
use std::path::Path;

/// The machine's live processes at one moment. It is empty where they cannot be listed.
#[derive(Debug, Default)]
pub struct Table(Vec<Process>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Process {
    pub pid: u32,
    parent: u32,
    group: u32,
}

impl Table {
    pub fn read() -> Self {
        Self(list().unwrap_or_default())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The watchdog's descendants and the members of the command's group.
    pub(crate) fn family(&self, watchdog: u32, group: u32) -> Vec<Process> {
        let (mut family, others): (Vec<Process>, Vec<Process>) =
            self.0.iter().partition(|process| process.parent == watchdog || process.group == group);
        let mut children: HashMap<u32, Vec<Process>> = HashMap::new();
        for process in others {
            children.entry(process.parent).or_default().push(process);
        }
        let mut next = 0;
        while let Some(process) = family.get(next) {
            family.extend(children.remove(&process.pid).unwrap_or_default());
            next += 1;
        }
        family
    }
}

/// The processes that no other will pass a signal on to: those without a parent in the family, and what the shells
/// among them run. Their own children are left to them, since a pool's process or a job's `ffmpeg` would die of it.
pub(crate) fn heads(family: &[Process], is_shell: impl Fn(u32) -> bool) -> Vec<u32> {
    let has_parent = |child: &Process| family.iter().any(|process| process.pid == child.parent);
    let mut heads: Vec<u32> = family.iter().filter(|process| !has_parent(process)).map(|process| process.pid).collect();
    let mut next = 0;
    while let Some(&head) = heads.get(next) {
        if is_shell(head) {
            heads.extend(family.iter().filter(|process| process.parent == head).map(|process| process.pid));
        }
        next += 1;
    }
    heads
}

pub(crate) fn is_shell(pid: u32) -> bool {
    const SHELLS: [&str; 8] = ["sh", "ash", "bash", "busybox", "dash", "fish", "ksh", "zsh"];
    program(pid).is_some_and(|program| SHELLS.iter().any(|shell| Path::new(&program).ends_with(shell)))
}

/// Reads `STATE PARENT GROUP ...`, and leaves out a zombie.
fn parse(pid: &str, fields: &str) -> Option<Process> {
    let mut fields = fields.split_whitespace();
    fields.next().filter(|state| !state.starts_with('Z'))?;
    Some(Process { pid: pid.parse().ok()?, parent: fields.next()?.parse().ok()?, group: fields.next()?.parse().ok()? })
}

#[cfg(target_os = "linux")]
fn list() -> Option<Vec<Process>> {
    // A /proc from another pid namespace would name the wrong processes.
    std::fs::read_link("/proc/self").ok().filter(|own| own.as_os_str() == std::process::id().to_string().as_str())?;
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().into_string().ok().filter(|name| name.parse::<u32>().is_ok())?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before the last bracket may hold anything.
        parse(&pid, String::from_utf8_lossy(&stat).rsplit_once(')')?.1)
    };
    Some(std::fs::read_dir("/proc").ok()?.flatten().filter_map(read).collect())
}

#[cfg(target_os = "linux")]
fn program(pid: u32) -> Option<std::path::PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/exe")).ok()
}

#[cfg(not(target_os = "linux"))]
fn list() -> Option<Vec<Process>> {
    let listing = ps(&["-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid="])?;
    let rows = listing.lines().filter_map(|line| line.trim_start().split_once(' '));
    Some(rows.filter_map(|(pid, fields)| parse(pid, fields)).collect())
}

#[cfg(not(target_os = "linux"))]
fn program(pid: u32) -> Option<std::path::PathBuf> {
    Some(ps(&["-o", "comm=", "-p", &pid.to_string()])?.trim().into())
}

#[cfg(not(target_os = "linux"))]
fn ps(arguments: &[&str]) -> Option<String> {
    String::from_utf8(std::process::Command::new("/bin/ps").args(arguments).output().ok()?.stdout).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Under watchdog 10: shell 11 runs worker 12, whose job 13 left the group and started 14. 15 is an orphan that
    /// init took, and 20 is a stranger.
    fn family() -> Vec<Process> {
        let rows = [(14, 13, 13), (10, 9, 10), (11, 10, 11), (12, 11, 11), (13, 12, 13), (15, 1, 11), (20, 1, 20)];
        Table(rows.map(|(pid, parent, group)| Process { pid, parent, group }).into()).family(10, 11)
    }

    #[test]
    fn a_family_is_the_group_and_every_descendant() {
        assert_eq!(family().iter().map(|process| process.pid).collect::<Vec<_>>(), [11, 12, 15, 13, 14]);
    }

    #[test]
    fn a_signal_passes_through_shells_but_not_through_a_worker() {
        assert_eq!(heads(&family(), |pid| pid == 11 || pid == 13), [11, 15, 12]);
        assert_eq!(heads(&family(), |_| false), [11, 15]);
    }
}
