//! Two nodes on one PostgreSQL.

use crate::*;
use tidegate_testkit::Postgres;

#[test]
fn a_switch_spans_nodes_and_outlasts_the_node_that_began_it() {
    let mut postgres = Postgres::start();
    let database = format!("database = \"{}\"", postgres.url());
    let mut one = Site::with_blue_active_on(&database, "");
    let two = Site(Tidegate::serve(BINARY, &format!("{database}\n{}", gate_config(""))));
    let worker = |node: &Site, cluster| {
        Daemon::spawn(node.run_command(cluster, &["--", "sh", "-c", WORKER]).current_dir(two.folder()))
    };
    let _workers = (worker(&two, "blue"), worker(&one, "green"));
    two.wait_for_events(&["blue starts"]);

    two.hold(true);
    let _switch = Daemon::spawn(&mut one.switch_command(&["green"]));
    two.wait_for_events(&["blue starts", "blue drains"]);
    one.0.stop(Signal::KILL);
    two.hold(false);
    wait_until("the handover", PATIENCE, || two.active() == "green");
    one.0.start();
    let mut events = vec!["blue starts", "blue drains", "blue stops", "green starts"];
    two.wait_for_events(&events);

    postgres.stop();
    postgres.resume();
    wait_until("a switch to succeed again", PATIENCE, || {
        two.switch_command(&["blue"]).output().unwrap().status.success()
    });
    events.extend(["green drains", "green stops", "blue starts"]);
    two.wait_for_events(&events);
}
