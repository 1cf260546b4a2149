//! Settings from environment variables.

use crate::Protocol;
use crate::builder::Settings;
use crate::log::Log;
use std::time::Duration;

/// `variable` gives the value of the variable with a name.
pub(crate) fn settings(variable: &dyn Fn(&str) -> Option<String>) -> Settings {
    let mut environment = Environment { variable, warnings: Vec::new() };
    let (url, url_protocol) = environment.url();
    let replica = environment.replica().unwrap_or_default();
    let dyno = environment.text("DYNO").filter(|dyno| *dyno == replica);
    let adapters = environment.setting("WORKER_ADAPTER").map(|(_, names)| names);
    let names = |names: String| names.split(',').map(str::trim).filter(|n| !n.is_empty()).map(Into::into).collect();
    Settings {
        url,
        url_protocol,
        protocol: environment.parsed("PROTOCOL", "compact, v2 or v3", protocol),
        replica,
        is_later_dyno: dyno.is_some_and(|dyno| dyno.rsplit_once('.').is_some_and(|(_, number)| number != "1")),
        framework: None,
        interval: environment.parsed("REPORT_INTERVAL", "seconds", duration).unwrap_or(Duration::from_secs(10)),
        max_request_size: environment.parsed("MAX_REQUEST_SIZE", "bytes, or none", size).unwrap_or(Some(100_000)),
        worker_adapters: adapters.map(names),
        long_jobs: environment.flag("LONG_JOBS"),
        max_queues: environment.parsed("MAX_QUEUES", "a whole number", |text| text.parse().ok()).unwrap_or(50),
        redis_url: environment.first(&["TIDEGATE_AGENT_REDIS_URL", "REDIS_URL"]),
        database_url: environment.first(&["TIDEGATE_AGENT_DATABASE_URL", "DATABASE_URL"]),
        development: environment.flag("DEV").unwrap_or(false),
        log: Log {
            sink: None,
            debug: environment.flag("DEBUG").unwrap_or(false),
            quiet: environment.flag("QUIET").unwrap_or(false),
        },
        warnings: environment.warnings,
    }
}

struct Environment<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    warnings: Vec<String>,
}

impl Environment<'_> {
    /// A variable that is set and not blank.
    fn text(&self, name: &str) -> Option<String> {
        (self.variable)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.text(name))
    }

    /// The variable that sets `key`, and its value.
    fn setting(&self, key: &str) -> Option<(String, String)> {
        let names = ["TIDEGATE_AGENT", "RAILS_AUTOSCALE"].map(|prefix| format!("{prefix}_{key}"));
        names.into_iter().find_map(|name| (self.variable)(&name).map(|value| (name, value.trim().to_owned())))
    }

    fn parsed<T>(&mut self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (name, text) = self.setting(key).filter(|(_, text)| !text.is_empty())?;
        let value = parse(&text.to_lowercase());
        if value.is_none() {
            self.warnings.push(format!("Ignoring {name}={text:?}: expected {expected}"));
        }
        value
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.parsed(key, "true or false", |text| match text {
            "true" | "1" | "yes" | "on" => Some(true),
            "false" | "0" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    fn url(&self) -> (Result<String, String>, Protocol) {
        let addon = self.setting("ADDON").map(|(_, addon)| addon).filter(|addon| !addon.is_empty());
        let legacy = format!("{}_URL", addon.as_deref().unwrap_or("RAILS_AUTOSCALE"));
        let names =
            [("TIDEGATE_AGENT_URL", Protocol::Compact), (&legacy, Protocol::V2), ("JUDOSCALE_URL", Protocol::V3)];
        let found = names.into_iter().find_map(|(name, protocol)| Some((Ok(self.text(name)?), protocol)));
        found.unwrap_or((
            Err(format!("TIDEGATE_AGENT_URL is not set, nor {legacy} or JUDOSCALE_URL")),
            Protocol::Compact,
        ))
    }

    fn replica(&self) -> Option<String> {
        let render = || {
            let instance = self.text("RENDER_INSTANCE_ID")?;
            let service = self.text("RENDER_SERVICE_ID").unwrap_or_default() + "-";
            Some(instance.strip_prefix(&service).unwrap_or(&instance).to_owned())
        };
        let ecs = || Some(self.text("ECS_CONTAINER_METADATA_URI")?.rsplit('/').next()?.to_owned());
        self.first(&["TIDEGATE_AGENT_REPLICA", "TIDEGATE_REPLICA_ID", "JUDOSCALE_CONTAINER", "DYNO"])
            .or_else(render)
            .or_else(ecs)
            .or_else(|| {
                self.first(&["FLY_MACHINE_ID", "RAILWAY_REPLICA_ID", "CONTAINER", "NOMAD_ALLOC_ID", "HOSTNAME"])
            })
    }
}

fn protocol(text: &str) -> Option<Protocol> {
    match text {
        "compact" => Some(Protocol::Compact),
        "v2" => Some(Protocol::V2),
        "v3" => Some(Protocol::V3),
        _ => None,
    }
}

fn duration(text: &str) -> Option<Duration> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("", 1.0)];
    let (number, seconds) = units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)))?;
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
}

fn size(text: &str) -> Option<Option<u64>> {
    if text == "none" { Some(None) } else { text.parse().ok().map(Some) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(variables: &[(&str, &str)]) -> Settings {
        settings(&|wanted| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn the_url_comes_from_the_first_variable_and_implies_a_protocol() {
        let all = [("TIDEGATE_AGENT_URL", "a"), ("RAILS_AUTOSCALE_URL", "b"), ("JUDOSCALE_URL", "c")];
        for (first, protocol) in [Protocol::Compact, Protocol::V2, Protocol::V3].into_iter().enumerate() {
            let settings = with(&all[first..]);
            assert_eq!((settings.protocol(), settings.url), (protocol, Ok(all[first].1.into())));
        }
        let addon = [("RAILS_AUTOSCALE_ADDON", "OTHER"), ("RAILS_AUTOSCALE_URL", "b"), ("OTHER_URL", " d\n")];
        assert_eq!(with(&addon).url, Ok("d".into()));
        assert!(with(&addon[..2]).url.unwrap_err().contains("OTHER_URL"));
        assert_eq!(with(&[all[2], ("TIDEGATE_AGENT_PROTOCOL", "Compact")]).protocol(), Protocol::Compact);
    }

    #[test]
    fn every_setting_has_both_names() {
        let values = [
            ("DEBUG", "true"),
            ("QUIET", "1"),
            ("DEV", "TRUE"),
            ("LONG_JOBS", "true"),
            ("MAX_QUEUES", "7"),
            ("REPORT_INTERVAL", "2.5"),
            ("MAX_REQUEST_SIZE", "none"),
            ("WORKER_ADAPTER", "sidekiq, DelayedJob"),
        ];
        for prefix in ["TIDEGATE_AGENT_", "RAILS_AUTOSCALE_"] {
            let set = settings(&|name| Some(values.iter().find(|(key, _)| name == [prefix, key].concat())?.1.into()));
            assert!(set.log.debug && set.log.quiet && set.development && set.warnings.is_empty());
            assert_eq!((set.long_jobs, set.max_queues, set.max_request_size), (Some(true), 7, None));
            assert_eq!(set.interval, Duration::from_millis(2500));
            assert_eq!(["sidekiq", "delayed_job", "que"].map(|name| set.wants_adapter(name)), [true, true, false]);
        }
    }

    #[test]
    fn an_empty_list_of_adapters_means_none() {
        assert!(with(&[]).wants_adapter("sidekiq"));
        assert!(!with(&[("RAILS_AUTOSCALE_WORKER_ADAPTER", "")]).wants_adapter("sidekiq"));
    }

    #[test]
    fn nonsense_keeps_the_default_and_is_named() {
        let set = with(&[("RAILS_AUTOSCALE_MAX_QUEUES", "many"), ("TIDEGATE_AGENT_REPORT_INTERVAL", "-1")]);
        assert_eq!((set.max_queues, set.interval.as_secs()), (50, 10));
        assert_eq!(set.warnings[1], "Ignoring RAILS_AUTOSCALE_MAX_QUEUES=\"many\": expected a whole number");
    }

    #[test]
    fn each_platform_names_the_replica() {
        let all = [
            ("TIDEGATE_REPLICA_ID", "worker-7", "worker-7"),
            ("JUDOSCALE_CONTAINER", "mine.2", "mine.2"),
            ("DYNO", "web.2", "web.2"),
            ("RENDER_INSTANCE_ID", "srv-abc-5497f74465-m5wwr", "5497f74465-m5wwr"),
            ("ECS_CONTAINER_METADATA_URI", "http://127.0.0.1/v3/a8880ee0-123", "a8880ee0-123"),
            ("FLY_MACHINE_ID", "683d924b", "683d924b"),
            ("RAILWAY_REPLICA_ID", "f9c88b6e", "f9c88b6e"),
            ("CONTAINER", "web-1", "web-1"),
            ("HOSTNAME", "shop-5d9c-x2", "shop-5d9c-x2"),
        ];
        for first in 0..all.len() {
            let variables = all[first..].iter().map(|(name, value, _)| (*name, *value));
            let set = with(&variables.chain([("RENDER_SERVICE_ID", "srv-abc")]).collect::<Vec<_>>());
            assert_eq!((&*set.replica, set.is_later_dyno), (all[first].2, all[first].0 == "DYNO"));
        }
    }
}
