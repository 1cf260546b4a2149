//! Several nodes on one PostgreSQL, and two on one SQLite file.

use crate::relay::{Fault, Relay};
use crate::scene::*;
use crate::{PATIENCE, TIDEGATE};
use std::time::Instant;
use tidegate_testkit::{Postgres, Signal, Tidegate, wait_until};

/// Waits until the nodes hold these numbers of groups, in the order that they joined.
#[track_caller]
pub fn shared_as(postgres: &Postgres, groups: &[u32]) {
    let sql = "SELECT count(DISTINCT generation) FROM tidegate_leases GROUP BY node ORDER BY node";
    wait_until(&format!("groups shared as {groups:?}"), PATIENCE, || {
        postgres.sql(sql).lines().map(|count| count.parse::<u32>().unwrap()).eq(groups.iter().copied())
    });
}

#[test]
fn two_nodes_share_the_services_and_one_that_stops_hands_over_without_waiting_for_its_lease() {
    let (scene, postgres) = (Scene::new(&["a", "b"]), Postgres::start());
    let mut one = scene.first_node(&scene.config(&postgres.url(), "one"));
    let two = Tidegate::serve(TIDEGATE, &scene.config(&postgres.url(), "two"));
    shared_as(&postgres, &[1, 1]);
    assert_ne!(scene.scale("a", 4), scene.scale("b", 4));

    // Each node is asked about both services, so each is asked about one that the other runs.
    for (node, max) in [(&one, 6), (&two, 7)] {
        for name in ["a", "b"] {
            scene.demand(name, 4);
            assert_eq!(set_max(&node.url(), name, max), Some(200));
            node.wait_for(name, "the new limit", PATIENCE, |state| state["limits"]["max"] == max);
        }
    }

    let stopped = Instant::now();
    assert!(one.stop(Signal::TERM).success());
    ["a", "b"].into_iter().for_each(|name| scene.demand(name, 3));
    ["a", "b"].into_iter().for_each(|name| scene.reaches(name, 3));
    println!("from TERM to the successor's writes: {:.1?}", stopped.elapsed());
    for name in ["a", "b"] {
        assert_eq!(scene.drivers(name).last().unwrap(), "two");
        assert_eq!(scene.counts(name), [4, 3]);
        wait_until("both changes to be recorded once", PATIENCE, || recorded(&two, name) == [4, 3]);
    }
    assert!(!two.server().log().contains("stopped renewing"));
}

#[test]
fn any_node_takes_any_report_and_each_counts_once() {
    let postgres = Postgres::start();
    let config = format!("database = \"{}\"\n{}{}", postgres.url(), web("a"), web("b"));
    let nodes = [(); 2].map(|()| Tidegate::serve(TIDEGATE, &config));
    shared_as(&postgres, &[1, 1]);
    for name in ["a", "b"] {
        for pid in 0..20 {
            // The second is an agent's retry, which the load balancer gave to the other node.
            assert_eq!([pid, pid + 1].map(|turn| report(&nodes[turn as usize % 2], name, pid)), [200, 200]);
        }
        for node in &nodes {
            let state = node.wait_for(name, "every report", PATIENCE, |state| state["totals"]["duplicates"] == 20);
            assert_eq!(state["totals"]["requests"], 20);
        }
    }

    // One of the two services runs on the other node.
    let delays = ["a", "b"].map(|name| {
        let sent = tidegate_testkit::now();
        assert_eq!(report(&nodes[0], name, 99), 200);
        let heard = |state: &serde_json::Value| {
            state["agents"].as_array().unwrap().iter().find(|agent| agent["pid"] == 99)?["last_seen"].as_f64()
        };
        heard(&nodes[0].wait_for(name, "one more report", PATIENCE, |state| heard(state).is_some())).unwrap() - sent
    });
    println!("from a report to the deciding node, in seconds: {delays:.2?}");
}

#[test]
fn a_dead_nodes_services_move_with_their_windows_and_pauses() {
    let (scene, postgres) = (Scene::new(&["windowed", "paused", "probe"]), Postgres::start());
    let config = |node| scene.config(&postgres.url(), node).replacen(r#""0s""#, r#""1h""#, 1);
    let mut one = scene.first_node(&config("one"));
    one.run(&["pause", "paused"]);
    scene.scale("windowed", 5);
    wait_until("the rise to be stored", PATIENCE, || one.run(&["export", "windowed"]).contains(r#""replicas":5"#));
    let two = Tidegate::serve(TIDEGATE, &config("two"));

    one.stop(Signal::KILL);
    let died = Instant::now();
    [("windowed", 1), ("paused", 7)].into_iter().for_each(|(name, jobs)| scene.demand(name, jobs));
    assert_eq!(scene.scale("probe", 4), "two");
    println!("from kill -9 to the successor's first write: {:.1?}", died.elapsed());
    scene.wait_for_decisions(&two);
    assert_eq!((scene.counts("windowed"), scene.counts("paused")), (vec![5], vec![]));
    assert_eq!((recorded(&two, "windowed"), &two.service("paused")["state"]), (vec![5], &"paused".into()));
}

#[test]
#[ignore = "slow: waits out a lease, and then for a balance"]
fn a_frozen_node_is_replaced_and_writes_nothing_when_it_resumes_until_it_is_given_work() {
    let (scene, postgres) = (Scene::new(&["a", "b"]), Postgres::start());
    let one = scene.first_node(&scene.config(&postgres.url(), "one"));
    assert_eq!([scene.scale("a", 3), scene.scale("b", 3)], ["one", "one"]);
    one.server().signal(Signal::STOP);
    // The successor has a lower limit, so the two would never agree.
    let _two = Tidegate::serve(TIDEGATE, &scene.config(&postgres.url(), "two").replace("max = 9", "max = 5"));
    for name in ["a", "b"] {
        scene.demand(name, 8);
        scene.reaches(name, 5);
    }

    one.server().signal(Signal::CONT);
    logs(&one, "took this one for dead");
    assert_eq!([scene.counts("a"), scene.counts("b")], [[3, 5], [3, 5]]);
    shared_as(&postgres, &[1, 1]);
    wait_until("the resumed node to work again", PATIENCE, || scene.heroku.count("a") + scene.heroku.count("b") == 13);
    let_pass(7);
    let mut counts = [scene.counts("a"), scene.counts("b")];
    counts.sort();
    assert_eq!(counts, [vec![3, 5], vec![3, 5, 8]]);
}

#[test]
#[ignore = "slow: waits out a lease, and then for the platform's polls"]
fn a_former_owners_late_rise_is_repaired_and_an_operators_rise_after_it_is_kept() {
    let (scene, postgres) = (Scene::new(&["a"]), Postgres::start());
    let relay = Relay::to(scene.heroku.url().rsplit(':').next().unwrap().parse().unwrap());
    let relayed = format!("http://127.0.0.1:{}", relay.port);
    let config = |node| scene.config(&postgres.url(), node).replace(&scene.heroku.url(), &relayed);
    let mut one = scene.first_node(&config("one"));
    let two = Tidegate::serve(TIDEGATE, &config("two"));
    let_pass(2);
    relay.set(Fault::HoldNextWrite);
    scene.demand("a", 8);
    wait_until("a write to be under way", PATIENCE, || relay.fault() == Fault::Holding);
    one.stop(Signal::KILL);
    assert_eq!(scene.scale("a", 3), "two");
    // Until a write has been read back, another count only means that it did not hold.
    let_pass(7);

    relay.set(Fault::None);
    wait_until("the late write and its repair", PATIENCE, || scene.counts("a") == [3, 8, 3]);
    assert_eq!(scene.drivers("a"), ["two", "one", "two"]);
    let_pass(7);
    scene.heroku.edit("a", |target| target.count = 6);
    two.wait_for("a", "a floor", PATIENCE, |state| state["replicas"] == 6 && state["count"] == 6);
}

#[test]
#[ignore = "slow: restarts three nodes, and waits for a balance after each"]
fn a_rolling_restart_with_a_changed_config_changes_each_count_once() {
    let workers = ["a", "b", "c", "d", "e", "f"];
    let (scene, postgres) = (Scene::new(&workers), Postgres::start());
    let config = |node| scene.config(&postgres.url(), node);
    let first = scene.first_node(&config("one"));
    let mut nodes = [first, Tidegate::serve(TIDEGATE, &config("two")), Tidegate::serve(TIDEGATE, &config("three"))];
    shared_as(&postgres, &[2, 2, 2]);
    for node in &mut nodes {
        assert!(node.stop(Signal::TERM).success());
        shared_as(&postgres, &[3, 3]);
        node.write_config(&config("new").replace("max = 9", "min = 4\nmax = 9"));
        node.start();
        shared_as(&postgres, &[2, 2, 2]);
        scene.wait_for_decisions(node);
    }
    workers.into_iter().for_each(|name| scene.reaches(name, 4));
    assert_eq!(workers.map(|name| scene.counts(name)), [[4]; 6]);
}

#[test]
fn two_configs_that_name_one_target_never_both_drive_it() {
    let (scene, postgres) = (Scene::new(&["a"]), Postgres::start());
    let mut one = scene.first_node(&scene.config(&postgres.url(), "one"));
    let renamed = scene.config(&postgres.url(), "two").replace("[service.a]", "[service.renamed]\nmin = 6");
    let two = Tidegate::serve(TIDEGATE, &renamed);
    assert_eq!(scene.scale("a", 3), "one");
    decides(&one, "a");
    assert!(two.run(&["explain", "renamed"]).contains("waits for the lease on its target"));

    one.stop(Signal::TERM);
    scene.reaches("a", 6);
    assert_eq!(scene.writes("a"), [("one".into(), 3), ("two".into(), 6)]);
}

#[test]
fn a_second_server_on_a_sqlite_file_says_why_it_cannot_start_and_can_after_kill_9() {
    let mut one = Tidegate::serve(TIDEGATE, &web("a"));
    let database = format!("database = \"sqlite:{}/tidegate.db\"\n", one.folder().display());
    let mut two = Tidegate::new(TIDEGATE, &(database + &web("a")));
    assert!(refusal_to_start(&two).contains("another tidegate is already using it"));
    assert_eq!(set_max(&one.url(), "a", 5), Some(200));
    one.stop(Signal::KILL);
    two.start();
    assert_eq!(two.get("/v1/services/a/settings")["values"]["max"], 5);
}

#[test]
fn sqlite_on_heroku_is_warned_of_at_start_up() {
    let mut node = Tidegate::new(TIDEGATE, "").env("DYNO", "web.1");
    node.start();
    logs(&node, "Heroku discards this disk");
}
