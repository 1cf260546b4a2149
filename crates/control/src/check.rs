//! Tries each source and platform read-only, and says what it found or what to fix.

use crate::plan::{self, Member};
use crate::target::Target;
use crate::{feed, jobs};
use futures_util::StreamExt;
use serde::Serialize;
use tidegate_config::{Config, Service};
use tidegate_fleet::{Fleet, Fleets};
use tidegate_platforms::{Error, Facts, Status};
use tidegate_policy::Kind;
use tidegate_queues::{Connections, SourceConfig, Stopping};
use tidegate_wire::reading::Reading;

const SERVICES_AT_ONCE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Ok,
    Warning,
    /// Scaling cannot work until this is fixed.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Checked {
    pub service: String,
    pub findings: Vec<(Severity, String)>,
}

/// The findings for every service, by name.
pub async fn check(config: &Config) -> Vec<Checked> {
    let (connections, fleets) = (Connections::default(), Fleets::default());
    let members = plan::groups(config).into_values().flat_map(|group| group.members);
    // Fleets that are open together share their reads.
    let open =
        |member: Member| (member.service.platform.as_ref().map(|platform| fleets.open(platform, &member.name)), member);
    let opened: Vec<_> = members.map(open).collect();
    let checks = opened.iter().map(|(fleet, member)| check_service(member, &connections, fleet.as_ref()));
    let mut checked: Vec<Checked> =
        futures_util::stream::iter(checks).buffer_unordered(SERVICES_AT_ONCE).collect().await;
    checked.sort_by(|a, b| a.service.cmp(&b.service));
    checked
}

async fn check_service(member: &Member, connections: &Connections, fleet: Option<&Result<Fleet, Error>>) -> Checked {
    let (mut source, mut platform, service) = (Findings::default(), Findings::default(), &*member.service);
    let read = async { source.read(member, service.source.reader.as_ref()?, connections).await };
    let (read, status) = tokio::join!(read, platform.platform(service, fleet));
    if service.source.agent.is_some() {
        source.add(Severity::Ok, "agents: they report to this server's address, followed by /api/ and the token");
    } else if service.source.reader.is_none() {
        source.add(
            Severity::Warning,
            "it has no source, so its count never changes: add `source.agent` or a queue reader",
        );
    }
    if let Some((facts, status)) = status {
        platform.scale_down(service, Target { facts: &facts, status: &status }, read);
    }
    Checked { service: member.name.clone(), findings: [source.0, platform.0].concat() }
}

#[derive(Default)]
struct Findings(Vec<(Severity, String)>);

impl Findings {
    fn add(&mut self, severity: Severity, text: impl Into<String>) {
        self.0.push((severity, text.into()));
    }

    fn warn_of(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.0.extend(warnings.into_iter().map(|warning| (Severity::Warning, warning)));
    }

    async fn read(
        &mut self,
        member: &Member,
        source: &SourceConfig,
        connections: &Connections,
    ) -> Option<(Reading, Stopping)> {
        let read = async {
            let reader = connections.open(source)?;
            let reading = feed::read(&*reader, &feed::request(std::iter::once(&*member.service))).await?;
            Ok::<_, tidegate_queues::Error>((reading, reader.advise().await, reader.stopping()))
        };
        let failed = |error| self.add(Severity::Error, format!("cannot read {}: {error}", source.name()));
        let (reading, advice, stopping) = read.await.map_err(failed).ok()?;
        let mine = jobs::claimed(&reading, &member.service.queues);
        let seen = jobs::observe(&mine);
        let figures = [
            seen.waiting.map(|count| format!("{}{count} waiting", if seen.capped { "at least " } else { "" })),
            seen.wait_ms.filter(|&ms| ms > 0.0).map(|ms| format!("the oldest for {:.0} s", ms / 1000.0)),
            seen.busy.map(|count| format!("{count} running")),
            seen.due.filter(|&count| count > 0).map(|count| format!("{count} due")),
        ];
        let names: Vec<_> = mine.queues.keys().take(10).map(|name| format!("{name:?}")).collect();
        let queues =
            format!("{} queue{} ({})", mine.queues.len(), if names.len() == 1 { "" } else { "s" }, names.join(", "));
        let summary: Vec<_> = [queues.replace(" ()", "")].into_iter().chain(figures.into_iter().flatten()).collect();
        self.add(Severity::Ok, format!("{}: {}", source.name(), summary.join(", ")));
        let with_work: Vec<_> = reading
            .queues
            .iter()
            .filter(|(_, queue)| jobs::is_waited_on(queue))
            .map(|(name, _)| name.clone())
            .collect();
        self.warn_of(reading.warnings.into_iter().chain(advice).chain(jobs::unclaimed(&with_work, &member.neighbours)));
        if let Some(why) = seen.keep_awake.filter(|_| member.service.min == 0) {
            self.add(Severity::Ok, format!("one replica stays: {why}"));
        }
        Some((mine, stopping))
    }

    async fn platform(&mut self, service: &Service, fleet: Option<&Result<Fleet, Error>>) -> Option<(Facts, Status)> {
        let Some(fleet) = fleet else {
            self.add(Severity::Ok, "it has no platform, so it only advises");
            return None;
        };
        let fleet = fleet.as_ref().map_err(|error| self.add(Severity::Error, error.to_string())).ok()?;
        let (status, facts) = (fleet.read().await, fleet.facts());
        let target = &facts.target;
        let status =
            status.map_err(|error| self.add(Severity::Error, format!("cannot read {target}: {error}"))).ok()?;
        let ready = status.ready.map(|ready| format!(", {ready} ready")).unwrap_or_default();
        let count = if facts.hosted {
            format!("{} set{ready}", status.replicas)
        } else {
            "tidegate starts its replicas".into()
        };
        self.add(
            Severity::Ok,
            format!("{target}: {count}{}", if service.dry_run { "; a dry run, so it only advises" } else { "" }),
        );
        let target = Target { facts: &facts, status: &status };
        target.objections(service).for_each(|objection| self.add(Severity::Error, objection));
        for finding in fleet.probe().await {
            self.add(if finding.fatal { Severity::Error } else { Severity::Warning }, finding.message);
        }
        let unsaid: Vec<_> =
            target.warnings(service).filter(|new| self.0.iter().all(|(_, said)| said != new)).collect();
        self.warn_of(unsaid);
        Some((facts, status))
    }

    fn scale_down(&mut self, service: &Service, target: Target, read: Option<(Reading, Stopping)>) {
        let has_agent = service.source.agent.is_some();
        if service.kind == Kind::Worker && service.min == 0 && has_agent && service.source.reader.is_none() {
            let zero = "it goes to zero only while an agent outside it, such as the web service's, reports its queues, \
                        and then starts one replica every 15 minutes for scheduled jobs: a queue reader needs neither";
            self.add(Severity::Warning, zero);
        }
        let stopping = read.as_ref().map(|(_, stopping)| *stopping).unwrap_or_default();
        let Some(grace) = target.grace_of_jobs(service, stopping) else { return };
        let unseen = "or set interruptible = true if jobs end within the grace period or are safely retried";
        let raise =
            if grace.raised_by.is_empty() { String::new() } else { format!("; to raise it: {}", grace.raised_by) };
        match read.map(|(reading, _)| jobs::observe(&reading).busy.is_some()) {
            Some(true) => {}
            _ if has_agent => self.add(
                Severity::Warning,
                format!("it shrinks only if its agents report busy jobs: turn that on, {unseen}"),
            ),
            Some(false) => self.add(
                Severity::Warning,
                format!("its source cannot see running jobs, so it never shrinks: add an agent that can, {unseen}"),
            ),
            None => {}
        }
        self.add(
            Severity::Ok,
            format!("scaling down waits for jobs that may outlast the {:.0} s grace period{raise}", grace.seconds),
        );
    }
}
