//! Real Sidekiq workers under `gate run`.

use crate::*;
use redis::Commands;
use serde_json::json;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use tidegate_testkit::Redis;

const SWITCHES: usize = 20;

#[test]
#[ignore = "slow: twenty switches of real Sidekiq workers"]
fn every_job_runs_once_and_clusters_never_overlap_through_twenty_switches_and_a_crash() {
    let (redis, mut site) = (Redis::start(), Site::with_blue_active(""));
    let connect = || redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    let application = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gate/sidekiq.rb");
    let arguments = ["--preset", "sidekiq", "--", "sidekiq", "-r", application, "-c", "3"];
    let _workers = ["blue", "blue", "green", "green"]
        .map(|cluster| Daemon::spawn(site.run_command(cluster, &arguments).env("REDIS_URL", redis.url())));

    let ((stop_feeding, feeding), mut queue) = (mpsc::channel::<()>(), connect());
    let feeder = std::thread::spawn(move || {
        let is_wanted = |_: &usize| feeding.recv_timeout(Duration::from_millis(40)) == Err(RecvTimeoutError::Timeout);
        let job = |number| json!({"class": "TimedJob", "args": [number], "jid": format!("{number:024x}"), "queue": "default"});
        (0..)
            .take_while(is_wanted)
            .map(|number| queue.lpush::<_, _, ()>("queue:default", job(number).to_string()).unwrap())
            .count()
    });
    let mut store = connect();
    let mut runs = || -> Vec<(usize, String, f64, f64)> {
        let runs: Vec<String> = store.lrange("runs", 0, -1).unwrap();
        runs.iter().map(|run| serde_json::from_str(run).unwrap()).collect()
    };

    for turn in 0..SWITCHES {
        let (from, to) = if turn % 2 == 0 { ("blue", "green") } else { ("green", "blue") };
        wait_until("jobs in the active cluster", PATIENCE, || {
            runs().iter().rev().take(30).filter(|run| run.1 == from).count() == 30
        });
        let mut switch = Daemon::spawn(&mut site.switch_command(&[to]));
        if turn == SWITCHES / 2 {
            wait_until("the drain", PATIENCE, || switch.log().contains("Draining"));
            site.restart(Signal::KILL);
        }
        assert_eq!(exit_code(&mut switch), Some(0));
    }
    drop(stop_feeding);
    let jobs = feeder.join().unwrap();
    let mut runs = eventually("every job to run", PATIENCE, || Some(runs()).filter(|runs| runs.len() >= jobs));

    runs.sort_by_key(|run| run.0);
    assert!(runs.iter().map(|run| run.0).eq(0..jobs), "a job was lost or ran twice");
    runs.sort_by(|a, b| a.2.total_cmp(&b.2));
    let reigns = Vec::from_iter(runs.chunk_by(|a, b| a.1 == b.1));
    assert_eq!(reigns.len(), SWITCHES + 1);
    for pair in reigns.windows(2) {
        assert!(pair[0].iter().all(|old| old.3 < pair[1][0].2), "two clusters overlapped at job {}", pair[1][0].0);
    }
    println!("{jobs} jobs in {} turns", reigns.len());
}
