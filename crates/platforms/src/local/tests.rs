use super::*;
use serde_json::{Value, json};
use std::time::Instant;
use tempfile::TempDir;

/// Notes its start and its stop in files named after it.
const WORKER: &str = "trap 'touch $TIDEGATE_REPLICA_ID.stopped; exit' TERM
    sleep 600 & echo $! > $TIDEGATE_REPLICA_ID.new; mv $TIDEGATE_REPLICA_ID.new $TIDEGATE_REPLICA_ID; wait";

struct Fleet {
    local: Local,
    folder: TempDir,
}

impl Fleet {
    fn new(mut settings: Value) -> Self {
        let folder = TempDir::new().unwrap();
        settings["dir"] = json!(folder.path());
        Self { local: open(&serde_json::from_value(settings).unwrap(), "w").unwrap(), folder }
    }

    async fn set(&self, count: u32, remove_first: &[&str]) {
        let remove_first = remove_first.iter().map(|id| id.to_string()).collect();
        self.local.set(&Change { count, remove_first, ..Change::default() }).await.unwrap();
    }

    async fn ids(&self) -> Vec<String> {
        self.local.read().await.unwrap().members.into_iter().map(|member| member.id).collect()
    }

    fn file(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.path().join(name)).ok()
    }

    async fn until(&self, wanted: impl Fn(&Status) -> bool) -> Status {
        let start = Instant::now();
        loop {
            let status = self.local.read().await.unwrap();
            if wanted(&status) {
                return status;
            }
            assert!(start.elapsed().as_secs() < 60, "gave up at {status:?}");
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    async fn until_files(&self, names: &[&str]) {
        self.until(|_| names.iter().all(|name| self.file(name).is_some())).await;
    }
}

#[tokio::test]
async fn named_replicas_go_first_and_then_the_highest() {
    let fleet = Fleet::new(json!({"command": ["sh", "-c", WORKER]}));
    fleet.set(4, &[]).await;
    fleet.until_files(&["w.1", "w.2", "w.3", "w.4"]).await;
    fleet.set(2, &["unknown.7", "w.2"]).await;
    assert_eq!(fleet.ids().await, ["w.1", "w.3"]);
    fleet.until(|status| status.draining == 0 && status.ready == Some(2)).await;
    assert!(fleet.file("w.2.stopped").is_some() && fleet.file("w.1.stopped").is_none());

    fleet.set(2, &["w.1"]).await;
    assert_eq!(fleet.ids().await, ["w.1", "w.3"], "repeating a count removes nothing");
    fleet.set(3, &[]).await;
    assert_eq!(fleet.ids().await, ["w.1", "w.2", "w.3"]);
    fleet.local.shut_down().await;
    assert!(fleet.file("w.1.stopped").is_some() && fleet.file("w.3.stopped").is_some());
    assert_eq!(fleet.local.read().await.unwrap().replicas, 0);
}

#[tokio::test]
async fn a_worker_behind_a_wrapper_is_among_the_pids() {
    let fleet = Fleet::new(json!({"command": ["sh", "-c", WORKER]}));
    fleet.set(1, &[]).await;
    fleet.until_files(&["w.1"]).await;
    let worker: u32 = fleet.file("w.1").unwrap().trim().parse().unwrap();
    fleet.until(|status| status.can_choose && status.members[0].pids.contains(&worker)).await;
}

#[tokio::test]
async fn a_replica_that_will_not_exit_delays_no_other_and_keeps_its_number() {
    let script = "[ $TIDEGATE_REPLICA_NUMBER = 1 ] && trap '' TERM; touch $TIDEGATE_REPLICA_ID
        while [ -e $TIDEGATE_REPLICA_ID ]; do sleep 0.05; done";
    let fleet = Fleet::new(json!({"command": ["sh", "-c", script], "grace": "10m"}));
    fleet.set(2, &[]).await;
    fleet.until_files(&["w.1", "w.2"]).await;
    fleet.set(0, &["w.1"]).await;
    fleet.until(|status| status.draining == 1).await;
    fleet.set(1, &[]).await;
    let status = fleet.until(|status| status.ready == Some(1)).await;
    assert_eq!((status.members[0].id.as_str(), status.draining), ("w.2", 1));
}

#[tokio::test]
async fn the_stop_signal_grace_and_environment_are_the_configured_ones() {
    let script =
        "trap 'echo $GREETING $TIDEGATE_SERVICE > asked' QUIT; touch up; while :; do sleep 0.05; done 2> /dev/null";
    let settings =
        json!({"command": ["sh", "-c", script], "stop_signal": "QUIT", "grace": "3s", "env": {"GREETING": "$hi"}});
    let fleet = Fleet::new(settings);
    fleet.set(1, &[]).await;
    fleet.until_files(&["up"]).await;
    let asked = Instant::now();
    fleet.local.shut_down().await;
    assert!(asked.elapsed().as_secs() >= 3);
    assert_eq!(fleet.file("asked").unwrap(), "$hi w\n");
}

#[tokio::test]
async fn a_crash_loop_backs_off_and_is_a_warning() {
    let fleet = Fleet::new(json!({"command": ["sh", "-c", "echo >> starts; exit 3"]}));
    let start = Instant::now();
    fleet.set(1, &[]).await;
    let status = fleet.until(|status| !status.warnings.is_empty()).await;
    assert_eq!(status.warnings, ["1 of 1 replicas are in a crash loop; w.1 last ended with exit status: 3"]);
    assert_eq!((status.replicas, status.ready), (1, Some(0)));
    assert!(fleet.file("starts").unwrap().len() >= 3 && start.elapsed().as_millis() >= 1500);
    fleet.local.shut_down().await;
}

#[tokio::test]
async fn a_program_that_cannot_run_is_named_with_its_remedy() {
    let fleet = Fleet::new(json!({"command": ["bundle exec sidekiq"]}));
    let findings = fleet.local.probe().await;
    assert!(findings[0].fatal && findings[0].message.contains("each argument as a string of its own"), "{findings:?}");
    fleet.set(1, &[]).await;
    fleet.until(|status| status.warnings.iter().any(|warning| warning.contains(&findings[0].message))).await;
    assert_eq!(Fleet::new(json!({"command": ["sh"]})).local.probe().await, []);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for settings in [json!({"command": []}), json!({"command": ["a\0"]}), json!({"command": ["a"], "env": {"A=B": ""}})]
    {
        assert!(serde_json::from_value::<Config>(settings.clone()).unwrap().validate().is_err(), "{settings}");
    }
}
