//! A wall clock that jumps. Only the server's own is faked.

use crate::nodes::shared_as;
use crate::scene::*;
use crate::{PATIENCE, TIDEGATE};
use tidegate_testkit::{Postgres, Tidegate, wait_until};

const DAY: i64 = 86_400;

/// Jumps, and waits until the service has stepped at the new time.
fn jump(node: &Tidegate, name: &str, offset: i64) {
    node.set_clock(offset);
    let has_jumped = |at: f64| (at - tidegate_testkit::now() - offset as f64).abs() < 60.0;
    node.wait_for(name, "a step at the new time", PATIENCE, |state| has_jumped(state["at"].as_f64().unwrap()));
}

fn follows_demand_across(offset: i64) {
    let scene = Scene::new(&["a", "steady", "blind"]);
    let blind = scene.worker("blind", "one");
    let silent =
        blind.replace(&format!("sidekiq.url = \"{}\"", scene.redis.url()), &format!("agent.token = \"{AGENT_TOKEN}\""));
    let mut node = Tidegate::new(TIDEGATE, &scene.config("sqlite:tidegate.db", "one").replace(&blind, &silent));
    scene.age(&mut node);
    node.start_with_clock(0);
    scene.scale("a", 4);
    wait_until("the rise to be recorded", PATIENCE, || recorded(&node, "a") == [4]);

    jump(&node, "a", offset);
    [6, 3].into_iter().for_each(|count| _ = scene.scale("a", count));
    jump(&node, "a", 0);
    scene.scale("a", 5);
    assert_eq!(["a", "steady", "blind"].map(|name| scene.counts(name)), [vec![4, 6, 3, 5], vec![], vec![]]);
    wait_until("every change to be recorded, in order", PATIENCE, || recorded(&node, "a") == [4, 6, 3, 5]);
}

#[test]
fn a_clock_that_jumps_forward_moves_no_count_by_itself_and_scaling_goes_on() {
    follows_demand_across(DAY);
}

#[test]
fn nor_does_one_that_jumps_back() {
    follows_demand_across(-DAY);
}

#[test]
#[ignore = "slow: watches each jump for longer than a lease lasts"]
fn a_node_whose_clock_jumps_keeps_its_leases_and_still_sees_the_others_services() {
    let (scene, postgres) = (Scene::new(&["a", "b"]), Postgres::start());
    let one = scene.first_node(&scene.config(&postgres.url(), "one"));
    let mut two = Tidegate::new(TIDEGATE, &scene.config(&postgres.url(), "two"));
    two.start_with_clock(0);
    shared_as(&postgres, &[1, 1]);
    for (offset, count) in [(DAY, 5), (-DAY, 3)] {
        two.set_clock(offset);
        let_pass(11);
        assert_ne!(scene.scale("a", count), scene.scale("b", count));
        for (node, name) in [(&one, "a"), (&one, "b"), (&two, "a"), (&two, "b")] {
            node.wait_for(name, "the new count", PATIENCE, |state| state["replicas"] == count);
        }
    }
    assert_eq!(
        ["a", "b"].map(|name| (scene.counts(name), scene.drivers(name).len())),
        [(vec![5, 3], 1), (vec![5, 3], 1)]
    );
}
