//! Seeded histories of faults through the whole loop on a simulated clock: sources, policy, guards and the fleet
//! driver over a platform that misbehaves. A failure prints its seed; `SEED=n` runs that one alone.

use super::Pilot;
use crate::peers::Peers;
use crate::signals::{Failure, Poll};
use crate::surroundings::Surroundings;
use crate::{Adjustments, Settled};
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::sync::Arc;
use std::time::Duration;
use tidegate_config::Config;
use tidegate_fleet::{Fleet, Running};
use tidegate_guards::Guards;
use tidegate_ingest::Inbox;
use tidegate_platforms::{Change, Error, ErrorKind, Facts, Platform, Status};
use tidegate_policy::Policy;
use tidegate_wire::reading::{QueueReading, Reading};

const MAX: u32 = 8;
/// Jobs a second that one replica finishes.
const PACE: f64 = 2.0;
const RULES: [&str; 3] = [
    r#"rule = "auto""#,
    r#"rule.backlog = { per_replica = 50, downscale_window = "1m", min_scale_interval = "10s" }"#,
    r#"rule.band = { low = "2s", high = "10s" }"#,
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Mood {
    #[default]
    Well,
    Down,
    Hanging,
    /// Applies a write and loses the reply.
    Forgetful,
    Throttling,
    Deploying,
}

#[derive(Debug, Default)]
struct Host {
    count: u32,
    mood: Mood,
    holds_lease: bool,
    writes_without_lease: u32,
}

struct Flaky(Mutex<Host>);

impl Flaky {
    async fn answer(&self) -> Result<(), Error> {
        let mood = self.0.lock().mood;
        match mood {
            Mood::Down => Err(Error::new(ErrorKind::Unavailable, "down")),
            Mood::Throttling => {
                Err(Error::new(ErrorKind::RateLimited { retry_after: Some(Duration::from_secs(20)) }, "429"))
            }
            Mood::Hanging => std::future::pending().await,
            Mood::Well | Mood::Forgetful | Mood::Deploying => Ok(()),
        }
    }
}

#[async_trait::async_trait]
impl Platform for Flaky {
    fn facts(&self) -> Facts {
        Facts { hosted: true, grace: Some(Duration::from_secs(30)), ..Facts::default() }
    }

    async fn read(&self) -> Result<Status, Error> {
        self.answer().await?;
        let Host { count, mood, .. } = *self.0.lock();
        Ok(Status { replicas: count, ready: Some(count), deploying: mood == Mood::Deploying, ..Status::default() })
    }

    async fn set(&self, change: &Change) -> Result<(), Error> {
        self.answer().await?;
        let mut host = self.0.lock();
        if host.mood == Mood::Deploying {
            return Err(Error::new(ErrorKind::Deploying, "deploying"));
        }
        host.writes_without_lease += u32::from(!host.holds_lease);
        host.count = change.count;
        if host.mood == Mood::Forgetful { Err(Error::new(ErrorKind::Unavailable, "no reply")) } else { Ok(()) }
    }
}

/// What the queue's store does when asked.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Well,
    FailingSince(f64),
    Hanging,
}

/// What a restart loses.
struct Life {
    pilot: Pilot,
    running: Running,
    poll: Option<Poll>,
    recorded: Option<u32>,
}

struct World {
    settled: Settled,
    peers: Peers,
    platform: Arc<Flaky>,
    life: Life,
    source: Source,
    at: f64,
    arrivals: f64,
    waiting: f64,
    completed: f64,
}

fn life(platform: &Arc<Flaky>, policy: Policy, guards: Guards) -> Life {
    let leased = platform.clone();
    let running = Fleet::over(platform.clone()).start(Arc::new(move || leased.0.lock().holds_lease));
    Life { pilot: Pilot::new("a", policy, guards, None), running, poll: None, recorded: None }
}

fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

impl World {
    fn new(random: &mut ChaCha8Rng) -> Self {
        let (min, rule) = (random.random_range(0..=2), RULES[random.random_range(0..RULES.len())]);
        let source = "source.sidekiq.url = 'redis://127.0.0.1'\nplatform.command = { read = ['true'], set = ['true'] }";
        let text =
            format!("[service.a]\nkind = \"worker\"\nmax_wait = \"30s\"\nmin = {min}\nmax = {MAX}\n{rule}\n{source}");
        let config = Config::parse("test", &text, &|_| None).unwrap();
        let service = config.services["a"].clone();
        let platform = Arc::new(Flaky(Mutex::new(Host {
            count: random.random_range(2..=MAX),
            holds_lease: true,
            ..Host::default()
        })));
        Self {
            life: life(&platform, Policy::new(service.policy_settings()), Guards::default()),
            settled: Settled::new("a", service, Adjustments::default(), false),
            peers: Peers::new(config.budgets, config.services),
            platform,
            source: Source::Well,
            at: 1_800_000_000.0,
            arrivals: 4.0,
            waiting: 0.0,
            completed: 0.0,
        }
    }

    fn count(&self) -> u32 {
        self.platform.0.lock().count
    }

    fn misbehave(&mut self, random: &mut ChaCha8Rng) {
        let moods = [Mood::Down, Mood::Hanging, Mood::Forgetful, Mood::Throttling, Mood::Deploying];
        match random.random_range(0..100) {
            0..2 => self.source = Source::FailingSince(self.at),
            2..4 => self.source = Source::Hanging,
            4..9 => self.platform.0.lock().mood = moods[random.random_range(0..moods.len())],
            9..11 => self.platform.0.lock().holds_lease = false,
            11..13 => self.platform.0.lock().count = random.random_range(2..=MAX),
            13 => self.at += random.random_range(-900.0..900.0),
            14..16 => self.restart(),
            16..21 => self.arrivals = random.random_range(-5.0..20.0_f64).max(0.0),
            21..31 => self.mend(),
            _ => {}
        }
    }

    fn mend(&mut self) {
        let mut host = self.platform.0.lock();
        (self.source, host.mood, host.holds_lease) = (Source::Well, Mood::Well, true);
    }

    fn restart(&mut self) {
        let Pilot { policy, guards, .. } = &self.life.pilot;
        self.life =
            life(&self.platform, Policy::restore(policy.settings().clone(), stored(&policy.state())), stored(guards));
    }

    async fn pass(&mut self, seconds: f64) {
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
        let backlog = self.waiting + self.arrivals * seconds;
        let done = backlog.min(f64::from(self.count()) * PACE * seconds);
        (self.at, self.waiting, self.completed) = (self.at + seconds, backlog - done, self.completed + done);
        let queue = QueueReading {
            waiting: Some(self.waiting.ceil() as u64),
            wait_ms: Some((1000.0 * self.waiting / self.arrivals.max(1.0)) as u64),
            busy: Some((done / seconds).ceil() as u64),
            busy_since: Some(self.at - 0.5),
            completed_total: Some(self.completed as u64),
            ..QueueReading::default()
        };
        let result = match self.source {
            Source::Well => Ok(Arc::new(Reading { queues: [("default".into(), queue)].into(), ..Reading::default() })),
            Source::FailingSince(since) => Err(Failure { since, message: "refused".into() }),
            Source::Hanging => return,
        };
        self.life.poll = Some(Poll { at: self.at, next_at: self.at + 0.25, result });
    }

    /// One step, with the invariants that hold at every step.
    fn step(&mut self) {
        let Life { pilot, running, poll, recorded } = &mut self.life;
        let (facts, fleet) = (self.platform.facts(), running.watch().borrow().clone());
        let (at, settled, poll, stopping) = (self.at, &self.settled, poll.as_ref(), Default::default());
        let around = Surroundings {
            at,
            settled,
            poll,
            stopping,
            facts: Some(&facts),
            fleet: Some(&fleet),
            gate: None,
            standby: 0,
        };
        let step = pilot.step(around, &mut Inbox::default(), &mut self.peers);

        if let Some(order) = &step.order {
            let status = &step.status;
            assert!((settled.file.min..=MAX).contains(&order.count), "out of bounds: {status:#?}");
            let has_data = poll.is_some_and(|poll| poll.result.is_ok() && (at - poll.at).abs() < 6.0);
            assert!(order.count > status.replicas || has_data, "a fall on missing data: {status:#?}");
            assert!(order.count > status.replicas || !fleet.status.as_ref().unwrap().deploying, "a fall in a deploy");
        }
        if let Some(change) = step.change {
            assert_eq!(recorded.replace(change.to).unwrap_or(change.from), change.from, "a change was not recorded");
        }
        assert_eq!(self.platform.0.lock().writes_without_lease, 0);
        step.order.map_or_else(|| running.cancel(), |order| running.set(order));
    }

    async fn reaches(&mut self, count: u32, minutes: u32) {
        for _ in 0..minutes * 12 {
            self.pass(5.0).await;
            self.step();
            if self.count() == count {
                return;
            }
        }
        panic!(
            "the count is {} and not {count} after {minutes} quiet minutes: {:#?}",
            self.count(),
            self.life.pilot.last
        );
    }
}

async fn live_through(seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut world = World::new(&mut random);
    for _ in 0..200 {
        world.misbehave(&mut random);
        world.pass(random.random_range(0.2..10.0)).await;
        world.step();
    }
    world.mend();
    world.arrivals = 2.0 * f64::from(MAX) * PACE;
    world.reaches(MAX, 30).await;
    (world.arrivals, world.waiting) = (0.0, 0.0);
    world.reaches(world.settled.file.min, 120).await;
}

fn run(seeds: std::ops::Range<u64>) {
    let only = std::env::var("SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    for seed in only.map_or(seeds, |seed| seed..seed + 1) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let lived = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(live_through(seed))));
        assert!(lived.is_ok(), "the history with SEED={seed} failed");
    }
}

#[test]
fn no_fault_breaks_a_promise_and_the_loop_recovers_by_itself() {
    run(0..60);
}

#[test]
#[ignore = "slow: a thousand histories"]
fn nor_in_a_thousand_more() {
    run(1000..2000);
}

#[test]
#[ignore = "slow: a thousand histories"]
fn nor_in_another_thousand() {
    run(2000..3000);
}
