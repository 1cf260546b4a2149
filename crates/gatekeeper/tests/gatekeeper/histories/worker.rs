//! A member with the work that it supervises.

use std::time::Duration;
use tidegate_gate::member::{Member, Report};

pub struct Worker {
    pub member: Member,
    pub cluster: &'static str,
    clock_rate: f64,
    work: Work,
    /// Its work goes on while it is frozen, as a command does under a frozen supervisor.
    pub frozen_until: u64,
    pub cut_off_until: u64,
    pub is_dead: bool,
    /// The sequence number and the time of its latest report.
    pub last_sent: (u64, u64),
    pub wake_at: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Work {
    None,
    Taking,
    FinishingAt(u64),
}

impl Worker {
    pub fn new(name: String, cluster: &'static str, clock_rate: f64) -> Self {
        let member = Member::new(name, cluster.into(), Duration::from_secs(1));
        let (frozen_until, cut_off_until, is_dead, last_sent, wake_at) = Default::default();
        Self { member, cluster, clock_rate, work: Work::None, frozen_until, cut_off_until, is_dead, last_sent, wake_at }
    }

    pub fn clock(&self, now: u64) -> Duration {
        Duration::from_millis(now).mul_f64(self.clock_rate)
    }

    /// The watchdog kills work at the end of the lease, by this worker's own clock.
    pub fn is_working(&self, now: u64) -> bool {
        let has_work = self.work == Work::Taking || matches!(self.work, Work::FinishingAt(end) if now < end);
        has_work && !self.is_dead && self.clock(now) < self.member.lease_end()
    }

    /// Forgets work that has ended. It must come before anything that could renew the lease.
    pub fn collect(&mut self, now: u64) {
        if !self.is_working(now) {
            self.work = Work::None;
        }
    }

    /// Follows the member's permission, and gives the report to send. Work that must stop takes `drain_ms` to end.
    pub fn act(&mut self, now: u64, drain_ms: u64) -> Option<Report> {
        let clock = self.clock(now);
        self.work = match self.work {
            _ if self.member.permission(clock).is_some() => Work::Taking,
            Work::Taking => Work::FinishingAt(now + drain_ms),
            work => work,
        };
        self.collect(now);
        let report = self.member.report(clock, self.work != Work::None);
        self.last_sent = report.as_ref().map_or(self.last_sent, |report| (report.sequence, now));

        let real = |time: Duration| ((time.as_secs_f64() * 1e3 / self.clock_rate) as u64).saturating_add(1);
        let work_ends =
            if let Work::FinishingAt(end) = self.work { end.min(real(self.member.lease_end())) } else { u64::MAX };
        self.wake_at = real(self.member.wake_at(clock)).min(work_ends);
        report
    }
}
