use std::time::Duration;
use tidegate_ingest::{Endpoint, WebRoutes, WebService};

fn route(replica: &str, services: &[(&str, Option<&str>)]) -> Option<usize> {
    let mut routes = WebRoutes::default();
    services.iter().for_each(|&(name, dyno_prefix)| routes.add(WebService { name, dyno_prefix }));
    routes.find(replica)
}

#[test]
fn a_lone_web_service_takes_every_replica() {
    for replica in ["web.1", "5497f74465-m5wwr", ""] {
        assert_eq!(route(replica, &[("shop", None)]), Some(0));
    }
    assert_eq!(route("web.1", &[]), None);
}

#[test]
fn several_go_by_the_longest_whole_prefix() {
    let services = [("web", None), ("api", None), ("admin", Some("web-admin.")), ("hooks", Some("webhooks"))];
    let cases = [("web.1", 0), ("web-3", 0), ("api.12", 1), ("web-admin.1", 2), ("webhooks.1", 3)];
    for (replica, service) in cases {
        assert_eq!(route(replica, &services), Some(service), "{replica}");
    }
    assert_eq!(route("website.1", &services), None);
    assert_eq!(route("website.1", &services[1..]), Some(0));
}

#[test]
fn suffixes_may_follow_a_trailing_slash() {
    for suffix in ["v3/reports", "/v3/reports", "//v3/reports"] {
        assert_eq!(Endpoint::from_suffix(suffix), Some(Endpoint::V3Reports));
    }
    assert_eq!(Endpoint::from_suffix("/v4/reports"), None);
}

#[test]
fn only_our_agent_is_told_the_promise() {
    let max_wait = Some(Duration::from_millis(250));
    assert_eq!(Endpoint::Registrations.reply(max_wait), "{}");
    assert_eq!(Endpoint::CompactReports.reply(max_wait), r#"{"max_wait_ms":250}"#);
    assert_eq!(Endpoint::CompactReports.reply(None), "{}");
}
