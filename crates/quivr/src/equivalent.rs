//! The same settings as a tidegate.toml, for moving on to the server.

use crate::settings::{Settings, Target};
use tidegate_config::literal;
use tidegate_wire::setting::Duration;

/// The most that a source takes.
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

pub fn config(settings: &Settings, enabled: bool) -> String {
    let Settings { queue, bounds, rule, .. } = settings;
    let (min, max, url) = (bounds.min, bounds.max, literal(&settings.queue_url));
    let (interval, timeout) = (Duration(settings.interval).min(LONGEST_INTERVAL), Duration(settings.timeout));
    let (per_replica, window, spacing) = (rule.per_replica, rule.downscale_window, rule.min_scale_interval);
    let ramp = rule.ramp_at.map(|depth| format!(", ramp_at = {depth}")).unwrap_or_default();
    let dry_run = if enabled { "" } else { "# QUIVR_AUTOSCALER_ENABLED is false.\ndry_run = true\n" };
    let platform = platform(&settings.target);
    format!(
        r#"# quivr-autoscaler's settings, for `tidegate serve`. Stop quivr-autoscaler first: a target takes one controller.

[service.{queue}]
kind = "worker"
min = {min}
max = {max}
queues = ["{queue}"]
{dry_run}# As with quivr-autoscaler, a replica may be removed while it works.
interruptible = true
# To move on to the `auto` rule, replace this line with a promise such as max_wait = "10m".
rule.backlog = {{ per_replica = {per_replica}, downscale_window = "{window}", min_scale_interval = "{spacing}"{ramp} }}
source.quivr = {{ url = {url}, token = "${{QUIVR_QUEUE_KEY}}", interval = "{interval}", timeout = "{timeout}" }}
{platform}
"#
    )
}

fn platform(target: &Target) -> String {
    match target {
        Target::Kubernetes { deployment, .. } => {
            format!("platform.kubernetes = {{ deployment = {} }}", literal(deployment))
        }
        Target::Railway { service, environment, api_url, .. } => {
            let (service, environment) = (literal(service), literal(environment));
            let api_url =
                api_url.as_ref().map(|url| format!(", api_url = {}", literal(url.as_str()))).unwrap_or_default();
            format!(
                r#"# This scales without a redeploy. Add write = "redeploy" to restart every replica, as quivr-autoscaler does.
platform.railway = {{ service = {service}, environment = {environment}, token = "${{RAILWAY_TOKEN}}"{api_url} }}"#
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::settings::tests::settings;

    #[test]
    fn the_config_loads_with_the_same_rule_and_holds_no_secret() {
        let kubernetes = [("_BACKEND", "kubernetes"), ("_KUBERNETES_DEPLOYMENT", "worker"), ("_QUEUE", "live")];
        let unusual =
            [("_DOWNSCALE_WINDOW", "1.5h30m"), ("_MIN_SCALE_INTERVAL", "0"), ("_MIN", "2"), ("_INTERVAL", "2h")];
        let hostile =
            [("QUIVR_QUEUE_URL", "http://quivr/\"${HOME}\\"), ("TIDEGATE_RAILWAY_API_URL", "http://127.0.0.1:1")];
        for (changes, enabled) in [(&[][..], true), (&kubernetes, true), (&unusual, false), (&hostile, true)] {
            let settings = settings(changes).unwrap();
            let text = super::config(&settings, enabled);
            assert!(!text.contains("the-queue-key") && !text.contains("the-railway-token"), "{text}");
            let secrets =
                |name: &str| ["QUIVR_QUEUE_KEY", "RAILWAY_TOKEN"].contains(&name).then(|| "secret".to_owned());
            let config =
                tidegate_config::Config::parse("printed", &text, &secrets).unwrap_or_else(|error| panic!("{error}"));
            let service = config.service(settings.queue).unwrap();
            assert_eq!(service.rule, tidegate_policy::Rule::Backlog(settings.rule));
            assert_eq!((service.min, service.max), (settings.bounds.min, settings.bounds.max));
            assert_eq!((service.interruptible, service.dry_run), (true, !enabled));
        }
    }
}
