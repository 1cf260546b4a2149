//! A compact report, spelt out as the rows of the stock protocols.

use super::client::Post;
use tidegate_wire::compact::{Report, Web};
use tidegate_wire::stock::{self, Metric, Row, v2, v3};

/// A report with more requests than this holds an even sample of them, which keeps it under 8 MiB.
const MOST_REQUESTS: u64 = 100_000;

/// The share of the time with a request in flight, from samples.
#[derive(Debug, Default)]
pub(super) struct Utilization {
    samples: i64,
    busy: i64,
}

impl Utilization {
    pub fn sample(&mut self, is_busy: bool) {
        self.samples += 1;
        self.busy += i64::from(is_busy);
    }

    /// In percent.
    pub fn take(&mut self) -> i64 {
        let Self { samples, busy } = std::mem::take(self);
        100 * busy / samples.max(1)
    }
}

pub(super) fn v2_posts(report: &Report, now: i64) -> Vec<Post> {
    let json = |suffix, body: serde_json::Result<String>| Post::json(suffix, body.expect("a struct of text"));
    let registration = stock::Process {
        dyno: Some(report.replica.clone()),
        pid: report.pid,
        ruby_version: report.software.runtime.clone(),
        rails_version: report.software.framework.clone(),
        gem_version: report.software.agent.clone(),
        worker_adapters: Some(report.software.adapters.join(",")),
    };
    let registration = (report.seq == 0).then(|| serde_json::to_string(&stock::Registration { registration }));
    let exception = report.error.clone().map(|message| stock::Exception { message, backtrace: Some(String::new()) });

    let escape = |byte: u8| match byte {
        b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let dyno: String = report.replica.bytes().map(escape).collect();
    let rows = Post {
        // The number keeps two reports of one second from looking like copies.
        suffix: format!("{}?dyno={dyno}&pid={}&seq={}", v2::SUFFIX, report.pid.unwrap_or_default(), report.seq),
        content_type: "text/csv",
        body: v2::write(web_rows(report, now, Metric::QueueTime, queue_times).chain(job_rows(report, now))),
    };
    let posts = [
        registration.map(|body| json(stock::REGISTRATIONS, body)),
        has_rows(report).then_some(rows),
        exception.map(|exception| json(stock::EXCEPTIONS, serde_json::to_string(&exception))),
    ];
    posts.into_iter().flatten().collect()
}

pub(super) fn v3_posts(report: &Report, now: i64, utilization: i64) -> Vec<Post> {
    let software = &report.software;
    let adapter = |part: &String| {
        let (name, version) = part.split_once(' ').map_or((&**part, None), |(name, version)| (name, Some(version)));
        let adapter_version = Some(env!("CARGO_PKG_VERSION").into());
        (format!("tidegate-{name}"), v3::Adapter { adapter_version, runtime_version: version.map(Into::into) })
    };
    let header = v3::Header {
        container: report.replica.clone(),
        pid: report.pid,
        config: v3::Config { report_interval_seconds: report.interval_ms.map(|ms| ms as f64 / 1000.0) },
        adapters: software.runtime.iter().chain(&software.framework).chain(&software.adapters).map(adapter).collect(),
        seq: report.seq,
        has_metrics: true,
    };
    let up =
        report.web.as_ref().map(|_| Row { time: now, value: utilization, metric: Metric::Utilization, queue: None });
    let requests =
        web_rows(report, now, Metric::QueueTime, queue_times).chain(web_rows(report, now, Metric::AppTime, app_times));
    let body = v3::write(&header, requests.chain(up).chain(job_rows(report, now)));
    has_rows(report).then(|| Post::json(v3::SUFFIX, body)).into_iter().collect()
}

/// An empty report means an idle web process, so a worker sends none.
fn has_rows(report: &Report) -> bool {
    report.web.is_some() || !report.queues.is_empty()
}

/// A row for each of `values`. The true times are not kept, so they are spread evenly over the window.
fn web_rows(report: &Report, now: i64, metric: Metric, values: fn(&Web) -> Vec<u64>) -> impl Iterator<Item = Row<'_>> {
    let values = report.web.as_ref().map(values).unwrap_or_default();
    let (count, seconds) = (values.len() as i64, report.window_ms as i64 / 1000);
    let time = move |index: i64| now - seconds * (count - 1 - index) / count;
    (0..).zip(values).map(move |(index, value)| Row { time: time(index), value: value as i64, metric, queue: None })
}

fn queue_times(web: &Web) -> Vec<u64> {
    let every = web.requests().div_ceil(MOST_REQUESTS).max(1);
    let (mut times, mut seen) = (Vec::new(), 0);
    for (ms, count) in web.waits() {
        seen += count;
        times.resize((seen / every) as usize, ms);
    }
    times
}

/// Each request gets the mean time, rounded so that the sum is exact.
fn app_times(web: &Web) -> Vec<u64> {
    let (requests, busy_ms) = (web.requests(), web.busy_ms);
    let rows = requests / requests.div_ceil(MOST_REQUESTS).max(1);
    (0..rows).map(|index| busy_ms / requests + u64::from(index < busy_ms % requests * rows / requests)).collect()
}

fn job_rows(report: &Report, time: i64) -> impl Iterator<Item = Row<'_>> {
    report.queues.iter().flat_map(move |(name, queue)| {
        // A row without a queue would be a web request.
        let queue_name = Some(if name.is_empty() { "(none)" } else { name });
        let figures =
            [(Metric::QueueTime, queue.wait_ms), (Metric::QueueDepth, queue.waiting), (Metric::Busy, queue.busy)];
        let row = move |(metric, value): (_, Option<u64>)| {
            Some(Row { time, value: value? as i64, metric, queue: queue_name })
        };
        figures.into_iter().filter_map(row)
    })
}
