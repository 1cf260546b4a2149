//! When to run the commands that switch a lasting process on and off. It does no I/O.

use std::time::Duration;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Long enough for a process to boot, and short enough to undo a switch within its first minute.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hook {
    Activate,
    Deactivate,
}

/// A hook is repeated until it succeeds: the process may be working until `Deactivate` has.
#[derive(Debug, Default)]
pub(super) struct Toggle {
    /// The hook that was started last, and when it was first tried.
    last: Option<(Hook, Duration)>,
    progress: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Progress {
    #[default]
    Succeeded,
    Running,
    Failed {
        retry_at: Duration,
    },
}

impl Toggle {
    /// The hook to start now.
    pub fn next(&mut self, should_work: bool, now: Duration) -> Option<Hook> {
        let wanted = if should_work { Hook::Activate } else { Hook::Deactivate };
        match self.progress {
            Progress::Running => return None,
            _ if wanted != self.hook() => self.last = Some((wanted, now)),
            Progress::Failed { retry_at } if now >= retry_at => {}
            _ => return None,
        }
        self.progress = Progress::Running;
        Some(wanted)
    }

    pub fn ended(&mut self, succeeded: bool, now: Duration) {
        self.progress = if succeeded { Progress::Succeeded } else { Progress::Failed { retry_at: now + RETRY_AFTER } };
    }

    /// Whether the process may be working.
    pub fn is_on(&self) -> bool {
        self.hook() == Hook::Activate || self.progress != Progress::Succeeded
    }

    pub fn retry_at(&self) -> Option<Duration> {
        if let Progress::Failed { retry_at } = self.progress { Some(retry_at) } else { None }
    }

    /// The hook that has been failing for too long to expect better.
    pub fn hopeless(&self) -> Option<Hook> {
        let (hook, since) = self.last?;
        (self.retry_at()? > since + PATIENCE).then_some(hook)
    }

    fn hook(&self) -> Hook {
        self.last.map_or(Hook::Deactivate, |(hook, _)| hook)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    #[test]
    fn hooks_alternate_and_never_overlap() {
        let mut toggle = Toggle::default();
        assert_eq!((toggle.next(false, at(0)), toggle.is_on()), (None, false));
        assert_eq!(toggle.next(true, at(1)), Some(Hook::Activate));
        assert_eq!(toggle.next(false, at(2)), None);
        toggle.ended(true, at(3));
        assert_eq!((toggle.next(false, at(3)), toggle.is_on()), (Some(Hook::Deactivate), true));
        toggle.ended(true, at(4));
        assert!(!toggle.is_on());
    }

    #[test]
    fn a_failed_hook_is_repeated_and_leaves_the_process_on() {
        let mut toggle = Toggle::default();
        for (should_work, hook, start) in [(true, Hook::Activate, 0), (false, Hook::Deactivate, 31)] {
            for second in start..=start + 30 {
                assert_eq!(toggle.next(should_work, at(second)), Some(hook));
                toggle.ended(false, at(second));
                assert_eq!((toggle.next(should_work, at(second)), toggle.is_on()), (None, true));
                assert_eq!(toggle.hopeless(), (second == start + 30).then_some(hook));
            }
        }
    }
}
