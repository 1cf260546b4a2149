//! From a request to a report.

use crate::report::{Gauges, Report, Role, Sender, Timing, WebRows};
use crate::route::has_prefix;
use crate::rows::{LARGEST_GAUGE, Rows, check_queue_count};
use crate::text::{cut, without_secrets};
use crate::{Endpoint, LONGEST_NAME, ParseError, Software};
use serde::Deserialize;
use tidegate_wire::compact;
use tidegate_wire::stock::{self, v2, v3};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// For every body but a stock report, whose size follows the traffic.
const LONGEST_BODY: usize = 1024 * 1024;

/// Far more than one process can serve between reports, and far less than overflows a total.
const MOST_REQUESTS: u64 = 1_000_000_000_000;

/// The endings of the names of Judoscale's adapters.
const RUNTIMES: [&str; 4] = ["ruby", "python", "node", "java"];
const JOB_LIBRARIES: [&str; 12] = [
    "sidekiq",
    "delayed_job",
    "good_job",
    "solid_queue",
    "que",
    "resque",
    "shoryuken",
    "dramatiq",
    "rq",
    "celery",
    "bull",
    "bullmq",
];

/// Summarises one body. `query` is what followed `?` in the URL.
///
/// [`ParseError::Malformed`] deserves a 400, and [`ParseError::TooLarge`] a 413.
pub fn parse(endpoint: Endpoint, query: &str, body: &[u8]) -> Result<Report, ParseError> {
    let mut report = match endpoint {
        Endpoint::V2Reports => v2_report(query, body)?,
        Endpoint::V3Reports => v3_report(body)?,
        Endpoint::CompactReports => compact_report(json(body)?)?,
        Endpoint::Registrations => registration(json::<stock::Registration>(body)?.registration),
        Endpoint::Exceptions => {
            let stock::Exception { message, backtrace } = json(body)?;
            Report { exception: Some(exception(&message, &backtrace.unwrap_or_default())), ..Report::default() }
        }
    };
    if report.sender.replica.len() > LONGEST_NAME {
        return Err(ParseError::TooLarge { limit: LONGEST_NAME, of: "bytes in the replica's name" });
    }
    let Software { agent, runtime, framework, adapters } = &mut report.software;
    adapters.truncate(16);
    for text in [agent, runtime, framework].into_iter().flatten().chain(adapters).filter(|text| text.len() > 100) {
        *text = cut(text, 100);
    }
    Ok(report)
}

fn json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, ParseError> {
    if body.len() > LONGEST_BODY {
        return Err(ParseError::TooLarge { limit: LONGEST_BODY, of: "bytes" });
    }
    v3::check_depth(body)?;
    Ok(serde_json::from_slice(body)?)
}

fn exception(message: &str, backtrace: &str) -> (String, String) {
    (without_secrets(message, 1000), without_secrets(backtrace, 4000))
}

fn registration(process: stock::Process) -> Report {
    let named = |name: &str, version: Option<String>| version.map(|version| format!("{name} {version}"));
    let adapters = process.worker_adapters.unwrap_or_default();
    let software = Software {
        agent: named("rails_autoscale_agent", process.gem_version),
        runtime: named("ruby", process.ruby_version),
        framework: named("rails", process.rails_version),
        adapters: adapters.split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect(),
    };
    let sender = Sender { replica: process.dyno.unwrap_or_default(), pid: process.pid, instance: None };
    Report { sender, software, ..Report::default() }
}

fn v2_report(query: &str, body: &[u8]) -> Result<Report, ParseError> {
    let mut rows = Rows::default();
    v2::read(body, |row| rows.add(row))?;
    // Only web processes speak v2.
    let mut report = Report { role: Role::Web, ..rows.finish(xxh3_64_with_seed(body, xxh3_64(query.as_bytes())))? };
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*key {
            "dyno" => report.sender.replica = value.into_owned(),
            "pid" => report.sender.pid = value.parse().ok(),
            _ => {}
        }
    }
    Ok(report)
}

fn v3_report(body: &[u8]) -> Result<Report, ParseError> {
    let mut rows = Rows::default();
    let header = v3::read(body, |row| rows.add(row))?;
    let mut report = rows.finish(xxh3_64(body))?;
    report.software = v3_software(&header);
    report.timing = Timing { span: report.timing.span, ..Timing::every(header.config.report_interval_seconds) };
    // Express misses the end of a request whose client hung up, and claims to be busy from then on.
    report.web.stuck &= !header.adapters.is_empty() && !header.adapters.contains_key("judoscale-node");
    report.sender = Sender { replica: header.container, pid: header.pid, instance: None };
    if report.role != Role::Web && header.has_metrics {
        report.role = role_without_requests(&report);
    }
    Ok(report)
}

/// Web and worker processes load the same adapters, and neither sends a web row before its first request.
fn role_without_requests(report: &Report) -> Role {
    let replica = &report.sender.replica;
    let is_dyno = replica.rsplit_once('.').is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    let may_be_worker = is_dyno || report.has_job_rows() || !report.software.adapters.is_empty();
    if has_prefix(replica, "web") || !may_be_worker { Role::Web } else { Role::Unclear }
}

fn v3_software(header: &v3::Header) -> Software {
    let named = |name: &str, version: &Option<String>| match version {
        Some(version) => [name, version].join(" "),
        None => name.to_owned(),
    };
    let mut software = Software::default();
    for (adapter, versions) in &header.adapters {
        let name = adapter.strip_prefix("judoscale-").unwrap_or(adapter);
        let (part, is_runtime) = (named(name, &versions.runtime_version), RUNTIMES.contains(&name));
        if is_runtime || software.agent.is_none() {
            software.agent = Some(named(adapter, &versions.adapter_version));
        }
        if is_runtime {
            software.runtime = Some(part);
        } else if JOB_LIBRARIES.contains(&name) {
            software.adapters.push(part);
        } else {
            software.framework = Some(part);
        }
    }
    software
}

fn compact_report(mut compact: compact::Report) -> Result<Report, ParseError> {
    check_queue_count(compact.queues.len().max(compact.jobs.len()))?;
    let web = compact.web.as_ref();
    if web.is_some_and(|web| web.first.saturating_add(web.waits.len()) > compact::WAIT_MS.len()) {
        return Err(ParseError::Malformed("`waits` runs past the last bucket".into()));
    }
    if web.is_some_and(|web| web.requests() > MOST_REQUESTS) {
        return Err(ParseError::TooLarge { limit: MOST_REQUESTS as usize, of: "requests" });
    }
    let rows = compact.queues.len() + compact.jobs.len();
    compact.queues.retain(|name, queue| {
        let figures = [queue.waiting, queue.wait_ms, queue.busy, queue.due];
        name.len() <= LONGEST_NAME && figures.into_iter().flatten().all(|figure| figure <= LARGEST_GAUGE)
    });
    compact.jobs.retain(|name, jobs| name.len() <= LONGEST_NAME && jobs.completed <= LARGEST_GAUGE);
    let (instance, seconds) = (xxh3_64(compact.instance.as_bytes()), |ms: u64| ms as f64 / 1000.0);
    Ok(Report {
        digest: Some(xxh3_64_with_seed(&compact.seq.to_le_bytes(), instance)),
        sender: Sender { replica: compact.replica, pid: compact.pid, instance: Some(instance) },
        software: compact.software,
        timing: Timing {
            window: Some(seconds(compact.window_ms)),
            age: seconds(compact.age_ms),
            last: compact.last,
            ..Timing::every(compact.interval_ms.map(seconds))
        },
        role: if web.is_some() { Role::Web } else { Role::Other },
        web: web.map_or_else(WebRows::default, |web| WebRows {
            waits: web.waits().collect(),
            started: web.requests(),
            busy_ms: Some(web.busy_ms.min(LARGEST_GAUGE)),
            ..WebRows::default()
        }),
        skipped_rows: (rows - compact.queues.len() - compact.jobs.len()) as u64,
        dropped_values: web.map_or(0, |web| web.dropped),
        queues: compact.queues.into_iter().map(|(name, reading)| (name, Gauges { time: None, reading })).collect(),
        more_queues: compact.more_queues,
        keep_awake: compact.keep_awake.map(|reason| cut(&reason, 200)),
        jobs: compact.jobs,
        exception: compact.error.map(|message| exception(&message, "")),
    })
}
