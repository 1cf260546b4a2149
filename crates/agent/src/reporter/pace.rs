//! When to report, and when to try again.

use std::time::{Duration, Instant};

/// The pause between reports while there is urgent news.
const HURRIED: Duration = Duration::from_secs(1);

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(4);

/// The state of things that may be worth an early report.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct News {
    /// An unreported request waited too long.
    pub late: bool,
    /// The queues have just been read.
    pub queues: bool,
    pub serves_web: bool,
    pub worker_is_busy: Option<bool>,
}

#[derive(Debug)]
pub(super) struct Pace {
    interval: Duration,
    due: Instant,
    /// Urgent news waits until then.
    hurried_until: Instant,
    reported: News,
    /// While sending fails: the latest pause, and when it ends.
    retry: Option<(Duration, Instant)>,
}

impl Pace {
    /// The first report is due at once, since it registers the process and brings back `max_wait`.
    pub fn new(now: Instant, interval: Duration) -> Self {
        Self { interval, due: now, hurried_until: now, reported: News::default(), retry: None }
    }

    /// Whether to cut a report, which the caller must then do.
    pub fn report_now(&mut self, now: Instant, news: News) -> bool {
        let changed =
            (news.serves_web, news.worker_is_busy) != (self.reported.serves_web, self.reported.worker_is_busy);
        let is_urgent = news.late || changed && now >= self.hurried_until;
        let is_late_again = news.late && self.reported.late && now < self.hurried_until;
        // Each reading of the queues is sent as it comes, so a report on the timer just before it would be wasted.
        let due = if self.reported.queues { self.due + self.interval / 10 } else { self.due };
        if !(now >= due || news.queues || is_urgent && !is_late_again) {
            return false;
        }
        // What piled up in an outage says little about the present, so a fresh report follows it.
        let pause = if now > self.due + self.interval { self.interval.min(HURRIED) } else { self.interval };
        (self.due, self.hurried_until, self.reported) = (now + pause, now + HURRIED, news);
        true
    }

    pub fn may_send(&self, now: Instant) -> bool {
        self.retry.is_none_or(|(_, at)| now >= at)
    }

    pub fn failed(&mut self, now: Instant) {
        let pause = self.retry.map_or(FIRST_RETRY, |(pause, _)| (pause * 2).min(LONGEST_RETRY));
        self.retry = Some((pause, now + pause));
    }

    pub fn succeeded(&mut self) {
        self.retry = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tenths of a second, in half a minute, at which reports are cut.
    fn reports(news: impl Fn(u32) -> News) -> Vec<u32> {
        let start = Instant::now();
        let mut pace = Pace::new(start, Duration::from_secs(10));
        (0..300).filter(|tenth| pace.report_now(start + Duration::from_millis(100) * *tenth, news(*tenth))).collect()
    }

    #[test]
    fn a_calm_process_reports_seldom() {
        assert_eq!(reports(|_| News { serves_web: true, ..News::default() }), [0, 100, 200]);
    }

    #[test]
    fn the_first_late_request_is_reported_at_once_and_the_rest_each_second() {
        let late = |tenth| News { late: (102..=125).contains(&tenth), ..News::default() };
        assert_eq!(reports(late), [0, 100, 102, 112, 122, 222]);
    }

    #[test]
    fn a_worker_says_when_it_starts_or_stops_being_idle() {
        let busy = |tenth| News { worker_is_busy: Some((35..38).contains(&tenth)), ..News::default() };
        assert_eq!(reports(busy), [0, 35, 45, 145, 245]);
    }

    #[test]
    fn readings_of_the_queues_set_the_rhythm() {
        assert_eq!(reports(|tenth| News { queues: tenth % 102 == 0, ..News::default() }), [0, 102, 204]);
    }

    #[test]
    fn retries_slow_down_to_a_limit() {
        let now = Instant::now();
        let mut pace = Pace::new(now, Duration::from_secs(10));
        pace.failed(now);
        assert!(!pace.may_send(now) && pace.may_send(now + FIRST_RETRY));
        (0..100).for_each(|_| pace.failed(now));
        assert!(!pace.may_send(now + LONGEST_RETRY / 2) && pace.may_send(now + LONGEST_RETRY));
        pace.succeeded();
        assert!(pace.may_send(now));
    }
}
