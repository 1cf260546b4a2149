//! quivr-autoscaler's environment variables, checked in its order and refused in its words.

use crate::go_duration;
use std::path::PathBuf;
use std::time::Duration;
use tidegate_policy::{Backlog, Bounds};
use tidegate_wire::setting::{self, Secret};
use url::Url;

/// Connectors stop prefetching at this depth, so a bulk backlog stops growing there however far behind it is.
const BULK_RAMP_AT: u64 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub target: Target,
    pub queue: &'static str,
    pub queue_url: String,
    pub queue_key: Secret,
    pub bounds: Bounds,
    pub rule: Backlog,
    pub interval: Duration,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Kubernetes { deployment: String, service_account_dir: Option<PathBuf> },
    Railway { token: Secret, service: String, environment: String, api_url: Option<Url> },
}

impl Target {
    pub fn backend(&self) -> &'static str {
        match self {
            Self::Kubernetes { .. } => "kubernetes",
            Self::Railway { .. } => "railway",
        }
    }
}

/// Looks a variable up, and gives an empty text for one that is unset.
pub struct Environment<'a>(pub &'a dyn Fn(&str) -> String);

impl Environment<'_> {
    pub fn enabled(&self) -> Result<bool, String> {
        Ok(self.one_of("QUIVR_AUTOSCALER_ENABLED", ["true", "false"], Some("true"))? == "true")
    }

    pub fn settings(&self) -> Result<Settings, String> {
        let backend = self.one_of("QUIVR_AUTOSCALER_BACKEND", ["kubernetes", "railway"], None)?;
        let (queue_url, queue_key) = (self.required("QUIVR_QUEUE_URL")?, self.required("QUIVR_QUEUE_KEY")?.into());
        let target = if backend == "railway" { self.railway()? } else { self.kubernetes()? };
        let queue = self.one_of("QUIVR_AUTOSCALER_QUEUE", ["bulk", "live"], Some("bulk"))?;
        if !is_plain_http(&queue_url) {
            return Err("QUIVR_QUEUE_URL must be an HTTP(S) queue URL without credentials, query or fragment".into());
        }
        let (min, max) = (self.integer("QUIVR_AUTOSCALER_MIN", 1)?, self.integer("QUIVR_AUTOSCALER_MAX", 8)?);
        if !(1 <= min && min <= max && max <= i32::MAX.into()) {
            return Err("autoscaler replica bounds must be positive ordered 32-bit integers".into());
        }
        let per_replica = self.integer("QUIVR_AUTOSCALER_DOCUMENTS_PER_REPLICA", 20_000)?;
        let downscale_window = self.delay("QUIVR_AUTOSCALER_DOWNSCALE_WINDOW", "5m")?;
        let interval = self.period("QUIVR_AUTOSCALER_INTERVAL", "30s")?;
        let min_scale_interval = self.delay("QUIVR_AUTOSCALER_MIN_SCALE_INTERVAL", "2m")?;
        let timeout = self.period("QUIVR_AUTOSCALER_REQUEST_TIMEOUT", "10s")?;

        let (per_replica, ramp_at) = (per_replica.try_into().unwrap_or(0), (queue == "bulk").then_some(BULK_RAMP_AT));
        let rule = Backlog { per_replica, downscale_window, min_scale_interval, ramp_at };
        rule.validate().map_err(|_| "invalid autoscaling policy")?;
        let bounds = Bounds { min: min as u32, max: max as u32 };
        Ok(Settings { target, queue, queue_url, queue_key, bounds, rule, interval, timeout })
    }

    fn kubernetes(&self) -> Result<Target, String> {
        let deployment = self.required("QUIVR_AUTOSCALER_KUBERNETES_DEPLOYMENT")?;
        Ok(Target::Kubernetes {
            deployment,
            service_account_dir: self.get("TIDEGATE_SERVICE_ACCOUNT_DIR").map(Into::into),
        })
    }

    fn railway(&self) -> Result<Target, String> {
        let api_url = || self.get("TIDEGATE_RAILWAY_API_URL").map(|url| url.parse()).transpose();
        Ok(Target::Railway {
            token: self.required("RAILWAY_TOKEN")?.into(),
            service: self.required("QUIVR_AUTOSCALER_RAILWAY_SERVICE_ID")?,
            environment: self.required("RAILWAY_ENVIRONMENT_ID")?,
            api_url: api_url().map_err(|_| "TIDEGATE_RAILWAY_API_URL must be a URL")?,
        })
    }

    fn get(&self, name: &str) -> Option<String> {
        Some(self.0(name)).filter(|value| !value.is_empty())
    }

    fn required(&self, name: &str) -> Result<String, String> {
        self.get(name).filter(|value| !value.trim().is_empty()).ok_or_else(|| format!("{name} is required"))
    }

    fn one_of(
        &self,
        name: &str,
        [a, b]: [&'static str; 2],
        default: Option<&'static str>,
    ) -> Result<&'static str, String> {
        let chosen = self.get(name).map_or(default, |value| [a, b].into_iter().find(|choice| *choice == value));
        chosen.ok_or_else(|| format!("{name} must be {a} or {b}"))
    }

    fn integer(&self, name: &str, default: i64) -> Result<i64, String> {
        self.get(name).map_or(Ok(default), |value| value.parse().map_err(|_| format!("{name} must be an integer")))
    }

    fn delay(&self, name: &str, default: &str) -> Result<setting::Duration, String> {
        let delay = self.duration(name, default).map(setting::Duration);
        delay.ok_or_else(|| format!("{name} must be a non-negative duration"))
    }

    fn period(&self, name: &str, default: &str) -> Result<Duration, String> {
        let period = self.duration(name, default).filter(|period| period.as_secs() >= 1);
        period.ok_or_else(|| format!("{name} must be a duration of at least one second"))
    }

    fn duration(&self, name: &str, default: &str) -> Option<Duration> {
        go_duration::parse(self.get(name).as_deref().unwrap_or(default))
    }
}

/// The text is looked at too, since a `Url` repairs what Go refuses: white space, missing slashes, an empty user.
fn is_plain_http(text: &str) -> bool {
    let (Ok(url), Some((scheme, rest))) = (Url::parse(text), text.split_once("://")) else { return false };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        && !(authority.is_empty() || authority.contains(['@', ' ', '\\']) || text.contains(char::is_control))
        && [url.query(), url.fragment()].iter().all(|part| part.is_none_or(str::is_empty))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const LEAST: [(&str, &str); 7] = [
        ("QUIVR_AUTOSCALER_BACKEND", "railway"),
        ("QUIVR_QUEUE_URL", "http://127.0.0.1:8080/v0/admin/queues"),
        ("QUIVR_QUEUE_KEY", "the-queue-key"),
        ("RAILWAY_TOKEN", "the-railway-token"),
        ("QUIVR_AUTOSCALER_RAILWAY_SERVICE_ID", "worker-id"),
        ("RAILWAY_ENVIRONMENT_ID", "production-id"),
        ("RAILWAY_SERVICE_ID", "the-scaler-itself"),
    ];

    /// A name that starts with `_` follows `QUIVR_AUTOSCALER`. The first entry for a name wins.
    pub fn settings(changes: &[(&str, &str)]) -> Result<Settings, String> {
        Environment(&|name| {
            let is_named = |key: &str| key == name || Some(key) == name.strip_prefix("QUIVR_AUTOSCALER");
            changes.iter().chain(&LEAST).find(|(key, _)| is_named(key)).map_or("", |(_, value)| value).to_owned()
        })
        .settings()
    }

    #[test]
    fn the_defaults_are_quivrs() {
        let Settings { queue, bounds, rule, interval, timeout, .. } = settings(&[]).unwrap();
        assert_eq!((queue, bounds.min, bounds.max, interval.as_secs(), timeout.as_secs()), ("bulk", 1, 8, 30, 10));
        assert_eq!((rule.per_replica, rule.ramp_at), (20_000, Some(1000)));
        assert_eq!((rule.downscale_window.seconds(), rule.min_scale_interval.seconds()), (300.0, 120.0));
    }

    #[test]
    fn the_first_fault_in_quivrs_order_is_named() {
        let faults = [
            ("_BACKEND", "Railway", "NAME must be kubernetes or railway"),
            ("QUIVR_QUEUE_URL", " ", "NAME is required"),
            ("QUIVR_QUEUE_KEY", "", "NAME is required"),
            ("RAILWAY_TOKEN", "\n", "NAME is required"),
            ("_RAILWAY_SERVICE_ID", "", "NAME is required"),
            ("RAILWAY_ENVIRONMENT_ID", "", "NAME is required"),
            ("_QUEUE", "Bulk", "NAME must be bulk or live"),
            ("QUIVR_QUEUE_URL", "/queues", "NAME must be an HTTP(S) queue URL without credentials, query or fragment"),
            ("_MIN", " 1", "NAME must be an integer"),
            ("_MAX", "9223372036854775808", "NAME must be an integer"),
            ("_MAX", "2147483648", "autoscaler replica bounds must be positive ordered 32-bit integers"),
            ("_MIN", "0", "autoscaler replica bounds must be positive ordered 32-bit integers"),
            ("_MIN", "9", "autoscaler replica bounds must be positive ordered 32-bit integers"),
            ("_DOCUMENTS_PER_REPLICA", "1e3", "NAME must be an integer"),
            ("_DOWNSCALE_WINDOW", "-1s", "NAME must be a non-negative duration"),
            ("_INTERVAL", "999ms", "NAME must be a duration of at least one second"),
            ("_MIN_SCALE_INTERVAL", "30", "NAME must be a non-negative duration"),
            ("_REQUEST_TIMEOUT", "0", "NAME must be a duration of at least one second"),
            ("_DOCUMENTS_PER_REPLICA", "-5", "invalid autoscaling policy"),
        ];
        for (first, (key, _, message)) in faults.iter().enumerate() {
            let changes: Vec<_> = faults[first..].iter().map(|(key, value, _)| (*key, *value)).collect();
            let name = if key.starts_with('_') { format!("QUIVR_AUTOSCALER{key}") } else { key.to_string() };
            assert_eq!(settings(&changes), Err(message.replace("NAME", &name)));
        }
        let missing = settings(&[("_BACKEND", "kubernetes"), ("RAILWAY_TOKEN", "")]).unwrap_err();
        assert_eq!(missing, "QUIVR_AUTOSCALER_KUBERNETES_DEPLOYMENT is required");
    }

    #[test]
    fn a_queue_url_is_plain_http() {
        for good in ["http://quivr", "HTTPS://quivr:8443/a@b", "http://[::1]/queues?", "http://quivr/#"] {
            assert!(is_plain_http(good), "{good}");
        }
        let bad = [
            "ftp://q",
            "http:///q",
            "http:q",
            " http://q",
            "http://q\n",
            "http://@q",
            "http://u:p@q",
            "http://q?a",
            "http://q#a",
        ];
        for bad in bad {
            assert!(!is_plain_http(bad), "{bad:?}");
        }
    }
}
