//! A member's side of the protocol, as a state machine without I/O.
//!
//! [`Gate`](crate::Gate) drives one of these. Use it directly only to bring your own transport. Times are measured
//! from any origin, on a clock that never steps back.
//!
//! After every event, and at [`Member::wake_at`], the caller follows [`Member::permission`], then calls
//! [`Member::report`] and sends what that returns.

use std::time::Duration;
use tidegate_wire::gate::LONGEST_POLL_MS;
pub use tidegate_wire::gate::{Activity, Answer, Order, Report};

/// The share of a lease that is used. The rest allows for a clock that runs slower than the server's.
const USED_SHARE: f64 = 0.95;
const BUSY_TIMEOUT: Duration = Duration::from_secs(8);
pub(crate) const STANDBY_TIMEOUT: Duration = Duration::from_millis(LONGEST_POLL_MS + 5_000);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// Leave to take new work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permission {
    /// Higher than that of every cluster that was active before.
    pub generation: u64,
    /// When it lapses unless it is renewed. [`Duration::MAX`] is never.
    pub until: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Lease {
    length: Duration,
    drains_at: Duration,
    ends_at: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Exchange {
    Awaiting { sent_at: Duration, until: Duration },
    Resting { until: Duration },
    Over,
}

/// One process's membership of a gate.
#[derive(Clone, Debug)]
pub struct Member {
    /// The last report, updated with what has been learned since.
    report: Report,
    drain_time: Duration,
    lease: Option<Lease>,
    may_work: bool,
    farewell: Option<Activity>,
    exchange: Exchange,
    retry_after: Duration,
}

impl Member {
    /// `name` must never be used again. While it cannot renew, the member starts to drain `drain_time` before its
    /// lease ends, but not in the lease's first half.
    pub fn new(name: String, cluster: String, drain_time: Duration) -> Self {
        let activity = Activity::Standby;
        Self {
            report: Report { member: name, cluster, sequence: 0, activity, generation: 0, roll_call: 0, order: None },
            drain_time,
            lease: None,
            may_work: false,
            farewell: None,
            exchange: Exchange::Resting { until: Duration::ZERO },
            retry_after: FIRST_RETRY,
        }
    }

    /// Whether new work may start.
    pub fn permission(&self, now: Duration) -> Option<Permission> {
        let lease = self.lease.filter(|lease| self.may_work && self.farewell.is_none() && now < lease.drains_at)?;
        Some(Permission { generation: self.report.generation, until: lease.drains_at })
    }

    /// When all work must have ended: zero without a lease, and [`Duration::MAX`] for never.
    pub fn lease_end(&self) -> Duration {
        self.lease.map_or(Duration::ZERO, |lease| lease.ends_at)
    }

    /// Takes no more work, and leaves the gate once none is held. `failed` counts towards undoing a recent switch.
    pub fn leave(&mut self, failed: bool) {
        self.farewell.get_or_insert(if failed { Activity::Failed } else { Activity::Left });
    }

    /// Whether the gate has confirmed that this member left.
    pub fn has_left(&self) -> bool {
        matches!(self.exchange, Exchange::Over)
    }

    /// The report to send now, if any. It replaces one that is still unanswered. `is_busy` says whether any work is
    /// running.
    pub fn report(&mut self, now: Duration, is_busy: bool) -> Option<Report> {
        let activity = match self.permission(now) {
            Some(_) => Activity::Working,
            None if is_busy => Activity::Draining,
            None => self.farewell.unwrap_or(Activity::Standby),
        };
        match self.exchange {
            Exchange::Over => return None,
            Exchange::Awaiting { until, .. } if now >= until => self.report.order = None,
            Exchange::Resting { until } if now >= until => {}
            _ if activity == self.report.activity => return None,
            _ => {}
        }
        // The gate takes a report of no work as the end of the lease.
        if !activity.is_busy() {
            (self.lease, self.may_work) = (None, false);
        }
        // A member that was told to work and cannot needs its answer at once.
        self.report.order.take_if(|order| *order == Order::Work && !self.may_work);
        let is_held = !activity.is_busy() && self.report.order.is_some();
        let timeout = if is_held { STANDBY_TIMEOUT } else { self.share_of_lease(3).min(BUSY_TIMEOUT) };
        self.exchange = Exchange::Awaiting { sent_at: now, until: now + timeout };
        self.report.sequence += 1;
        self.report.activity = activity;
        Some(self.report.clone())
    }

    /// Takes in an answer. One to any report but the latest is ignored.
    pub fn answered(&mut self, answer: &Answer, now: Duration) {
        let Some(sent_at) = self.sent_at(answer.sequence) else { return };
        // Only an order to work revives a lease that has ended: another cluster may be active by now.
        let is_renewal = answer.order == Order::Work || now < self.lease_end();
        if is_renewal && answer.lease_ms > 0 {
            self.lease = Some(self.lease_from(sent_at, answer));
        }
        if answer.order != Order::CarryOn {
            self.may_work = answer.order == Order::Work;
            self.report.generation = answer.generation;
        }
        (self.report.order, self.report.roll_call) = (Some(answer.order), answer.roll_call);
        self.exchange = if self.report.activity.is_final() { Exchange::Over } else { Exchange::Resting { until: now } };
        self.retry_after = FIRST_RETRY;
    }

    /// Notes that a report was not delivered, or was refused.
    pub fn failed(&mut self, sequence: u64, now: Duration) {
        if self.sent_at(sequence).is_some() {
            self.report.order = None;
            self.exchange = Exchange::Resting { until: now + self.retry_after };
            self.retry_after = (2 * self.retry_after).min(LONGEST_RETRY).min(self.share_of_lease(12));
        }
    }

    /// When the passing of time alone will next change something.
    pub fn wake_at(&self, now: Duration) -> Duration {
        let exchange = match self.exchange {
            Exchange::Awaiting { until, .. } | Exchange::Resting { until } => until,
            Exchange::Over => Duration::MAX,
        };
        self.permission(now).map_or(exchange, |permission| permission.until.min(exchange))
    }

    fn sent_at(&self, sequence: u64) -> Option<Duration> {
        match self.exchange {
            Exchange::Awaiting { sent_at, .. } if sequence == self.report.sequence => Some(sent_at),
            _ => None,
        }
    }

    fn share_of_lease(&self, parts: u32) -> Duration {
        self.lease.map_or(Duration::MAX, |lease| lease.length / parts)
    }

    /// The server times the lease from a later moment than the sending, however long the messages took.
    fn lease_from(&self, sent_at: Duration, answer: &Answer) -> Lease {
        let length = Duration::from_millis(answer.lease_ms).mul_f64(USED_SHARE);
        if answer.outlast_outages {
            return Lease { length, drains_at: Duration::MAX, ends_at: Duration::MAX };
        }
        let ends_at = sent_at + length;
        Lease { length, drains_at: ends_at - self.drain_time.min(length / 2), ends_at }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn answer(report: &Report, order: Order) -> Answer {
        let sequence = report.sequence;
        Answer { sequence, order, generation: 7, lease_ms: 100_000, outlast_outages: false, roll_call: 1 }
    }

    /// Its first report left at 0 s and was answered at 20 s, with a lease of 100 s.
    fn working(drain_time: Duration, outlast_outages: bool) -> Member {
        let mut member = Member::new("a".into(), "blue".into(), drain_time);
        let first = member.report(at(0), false).unwrap();
        member.answered(&Answer { outlast_outages, ..answer(&first, Order::Work) }, at(20));
        member
    }

    #[test]
    fn a_lease_runs_from_the_sending_and_leaves_time_to_drain() {
        let member = working(at(30), false);
        assert_eq!(member.permission(at(64)), Some(Permission { generation: 7, until: at(65) }));
        assert_eq!((member.permission(at(65)), member.lease_end()), (None, at(95)));
        assert!(working(at(3600), false).permission(at(47)).is_some(), "a long drain still leaves half the lease");
    }

    #[test]
    fn a_member_may_be_told_to_outlast_outages() {
        assert!(working(at(30), true).permission(at(1_000_000)).is_some());
    }

    #[test]
    fn a_drain_renews_until_the_work_ends_and_then_says_so_at_once() {
        let mut member = working(at(30), false);
        let report = member.report(at(20), true).unwrap();
        member.answered(&answer(&report, Order::Stop), at(21));
        assert_eq!((member.permission(at(21)), member.lease_end()), (None, at(115)));
        assert_eq!(member.report(at(21), true).unwrap().activity, Activity::Draining);
        assert_eq!(member.report(at(22), true), None);
        assert_eq!(member.report(at(22), false).unwrap().activity, Activity::Standby);
        assert_eq!(member.lease_end(), Duration::ZERO);
    }

    #[test]
    fn an_order_to_stop_does_not_revive_a_lease() {
        let mut member = working(at(30), false);
        let report = member.report(at(94), true).unwrap();
        member.answered(&answer(&report, Order::Stop), at(96));
        assert_eq!(member.lease_end(), at(95));
    }

    #[test]
    fn an_answer_to_a_replaced_report_is_ignored() {
        let mut member = Member::new("a".into(), "blue".into(), at(30));
        let (first, second) = (member.report(at(0), false).unwrap(), member.report(at(8), false).unwrap());
        member.answered(&answer(&first, Order::Work), at(9));
        assert_eq!(member.permission(at(9)), None);
        member.answered(&answer(&second, Order::Work), at(9));
        assert!(member.permission(at(9)).is_some());
    }

    #[test]
    fn retries_back_off_to_a_second_and_ask_for_an_answer_at_once() {
        let (mut member, mut now, mut waits) = (working(at(30), false), at(20), Vec::new());
        for attempt in 0..7 {
            let report = member.report(now, true).unwrap();
            assert_eq!(report.order.is_some(), attempt == 0);
            member.failed(report.sequence, now);
            waits.push((member.wake_at(now) - now).as_millis());
            now = member.wake_at(now);
        }
        assert_eq!(waits, [50, 100, 200, 400, 800, 1000, 1000]);
    }
}
