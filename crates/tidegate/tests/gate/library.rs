//! `tidegate-gate`, connected to the server.

use crate::*;
use std::time::Duration;
use tidegate_gate::{Builder, Error, Gate, Server};

fn member(site: &Site, cluster: &str) -> Builder {
    Gate::builder().cluster_name(cluster).server(Server::new(&site.url(), "jobs", GATE_TOKEN).unwrap())
}

fn activates_within(gate: &Gate, delay: Duration) -> bool {
    gate.when_active_or(delay, false, |_| true)
}

#[test]
fn a_switch_waits_for_running_work() {
    let site = Site::with_blue_active("");
    let [blue, green] = ["blue", "green"].map(|cluster| member(&site, cluster).build().unwrap());
    let job = blue.enter().expect("an active cluster");
    let generation = job.generation();
    assert_eq!((generation, green.active_cluster().as_deref()), (site.gate()["generation"].as_u64(), Some("blue")));

    let _switch = Daemon::spawn(&mut site.switch_command(&["green"]));
    wait_until("the drain", PATIENCE, || job.is_draining());
    assert!(job.holds_lease() && blue.enter().is_none() && !activates_within(&green, Duration::from_millis(500)));
    drop(job);
    assert!(green.when_active_or(Duration::from_secs(PATIENCE), None, |permit| permit.generation()) > generation);
}

#[test]
fn a_switch_waits_for_deactivate_and_a_drop_releases_the_lease() {
    let site = Site::with_blue_active("");
    let hold = site.folder().join("hold");
    let deactivate = move || {
        wait_until("leave to stop", PATIENCE, || !hold.exists());
        Ok(())
    };
    let blue = member(&site, "blue").deactivate(deactivate).build().unwrap();
    let green = member(&site, "green").build().unwrap();
    site.hold(true);
    let _switch = Daemon::spawn(&mut site.switch_command(&["green"]));
    wait_until("the drain", PATIENCE, || !blue.is_active());
    assert!(!activates_within(&green, Duration::from_millis(500)));
    site.hold(false);
    assert!(activates_within(&green, Duration::from_secs(PATIENCE)));
    drop((blue, green));
    assert_eq!(site.gate()["members"][0], Value::Null);
}

#[test]
fn work_learns_that_its_lease_has_ended() {
    let mut site = Site::with_blue_active("lease = \"3s\"");
    let blue = member(&site, "blue").build().unwrap();
    let job = eventually("a permit", PATIENCE, || blue.enter());
    site.0.stop(Signal::KILL);
    wait_until("the lease to end", PATIENCE, || !job.holds_lease());
    assert!(job.is_draining() && blue.enter().is_none());
    site.0.start();
    wait_until("work to resume", PATIENCE, || blue.is_active());
}

#[test]
fn a_wrong_setting_fails_the_build() {
    let site = Site::with_blue_active("");
    let wrong_token = member(&site, "blue").server(Server::new(&site.url(), "jobs", "wrong").unwrap());
    std::assert_matches!(wrong_token.build(), Err(Error::Refused(why)) if why.starts_with("401"));
    std::assert_matches!(member(&site, "red").build(), Err(Error::Refused(why)) if why.contains("no cluster `red`"));
}
