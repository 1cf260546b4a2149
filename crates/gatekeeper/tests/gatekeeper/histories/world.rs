//! The network, the store and the faults of one history. Times are real milliseconds.

use super::node::{Node, Poll, Stored};
use super::worker::Worker;
use super::{Safeguard, Violation};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::collections::BTreeMap;
use std::ops::Range;
use tidegate_gatekeeper::{GateConfig, State, SwitchRequest};
use tidegate_wire::gate::{Answer, Report};

const CLUSTERS: [&str; 2] = ["blue", "green"];
const LEASE: u64 = 6_000;
const LISTENING: u64 = 2_000;
const TICK: u64 = 250;
/// Longer than a lease.
const LONGEST_FAULT: u64 = 8_000;
const FAULTS_END: u64 = 60_000;
const SETTLED_BY: u64 = FAULTS_END + 90_000;

enum Event {
    Tick,
    Fault,
    LoseState,
    Join(&'static str),
    Wake(usize),
    Request { worker: usize, node: usize, report: Report },
    Reply { worker: usize, sequence: u64, answer: Option<Answer> },
}

pub struct World {
    removed: Option<Safeguard>,
    rng: ChaCha8Rng,
    config: GateConfig,
    now: u64,
    events: BTreeMap<(u64, u64), Event>,
    serial: u64,
    stored: Stored,
    nodes: [Node; 2],
    workers: Vec<Worker>,
    /// The share of messages and writes that go wrong.
    trouble: f64,
    /// A gate without its state cannot know of a lease whose holder it never hears. So around a loss of state, either
    /// the members can be heard, or nobody switches for the length of a lease.
    calm: Range<u64>,
    no_switches: Range<u64>,
    loses_state: bool,
    /// The cluster that worked last, and its generation.
    latest: Option<(&'static str, u64)>,
    handovers: u64,
}

impl World {
    pub fn new(seed: u64, removed: Option<Safeguard>) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (fate, lost_at) = (rng.random_range(0..4), rng.random_range(15_000..50_000));
        let mut world = Self {
            removed,
            config: crate::config(json!({"lease": "6s", "warm_timeout": "4s", "drain_timeout": "8s", "watch": "3s"})),
            now: 0,
            events: BTreeMap::new(),
            serial: 0,
            stored: None,
            nodes: [(); 2].map(|()| Node { clock_rate: clock_rate(&mut rng), ..Node::default() }),
            workers: Vec::new(),
            trouble: [0.0, 0.02, 0.1, 0.2][rng.random_range(0..4)],
            calm: if fate == 0 { lost_at - LONGEST_FAULT - 2_500..lost_at + 2 * LISTENING } else { 0..0 },
            no_switches: if fate == 1 { lost_at..lost_at + LEASE } else { 0..0 },
            loses_state: fate < 2,
            latest: None,
            handovers: 0,
            rng,
        };
        for cluster in CLUSTERS {
            (0..world.rng.random_range(1..=2)).for_each(|_| world.after(0, Event::Join(cluster)));
        }
        world.after(0, Event::Tick);
        world.after(0, Event::Fault);
        if world.loses_state {
            world.after(lost_at, Event::LoseState);
        }
        world
    }

    /// Plays the history until it has settled, and gives its number of handovers.
    pub fn run(mut self) -> Result<u64, Violation> {
        while self.now < SETTLED_BY {
            let ((now, _), event) = self.events.pop_first().expect("the next tick");
            self.now = now;
            match event {
                Event::Tick if self.has_settled() => return Ok(self.handovers),
                Event::Tick => self.tick(),
                Event::Fault => self.fault(),
                Event::LoseState => self.lose_state(),
                Event::Join(cluster) => self.join(cluster)?,
                Event::Wake(worker) if self.workers[worker].wake_at <= now => self.wake(worker, None)?,
                Event::Wake(_) => {}
                Event::Request { worker, node, report } => self.receive(worker, node, report),
                Event::Reply { worker, sequence, answer } => self.wake(worker, Some((sequence, answer)))?,
            }
        }
        Err(Violation::NeverSettled)
    }

    fn after(&mut self, delay: u64, event: Event) {
        self.serial += 1;
        self.events.insert((self.now.saturating_add(delay), self.serial), event);
    }

    fn lacks(&self, safeguard: Safeguard) -> bool {
        self.removed == Some(safeguard)
    }

    fn is_stormy(&self) -> bool {
        self.now < FAULTS_END && !self.calm.contains(&self.now)
    }

    fn goes_wrong(&mut self) -> bool {
        self.is_stormy() && self.rng.random_bool(self.trouble)
    }

    /// After the last fault has worn off: every worker of the active cluster works, and no other.
    fn has_settled(&self) -> bool {
        let Some((_, state)) = self.stored.as_ref().filter(|_| self.now > FAULTS_END + LONGEST_FAULT) else {
            return false;
        };
        let is_right = |worker: &Worker| worker.is_working(self.now) == (state.active() == Some(worker.cluster));
        let view = state.view(&self.config);
        state.active().is_some()
            && !view.switching
            && self.workers.iter().filter(|worker| !worker.is_dead).all(is_right)
    }

    fn tick(&mut self) {
        let is_undecided = |(_, state): &(u64, State)| state.active().is_none() && !state.view(&self.config).switching;
        let is_wanted = self.stored.as_ref().is_none_or(is_undecided) || self.now < FAULTS_END;
        if is_wanted && !self.no_switches.contains(&self.now) && self.rng.random_bool(0.4) {
            let force = self.lacks(Safeguard::WaitingOutSilentMembers);
            let request = SwitchRequest { force, ..crate::to(CLUSTERS[self.rng.random_range(0..2)]) };
            let node = &mut self.nodes[self.rng.random_range(0..2)];
            node.switch = Some(request);
        }
        (0..2).for_each(|node| self.turn(node));
        self.after(TICK, Event::Tick);
    }

    fn fault(&mut self) {
        let (pause, until) = (self.rng.random_range(0..4_000), self.now + self.rng.random_range(0..LONGEST_FAULT));
        if self.now < FAULTS_END {
            self.after(pause, Event::Fault);
        }
        let alive = Vec::from_iter((0..self.workers.len()).filter(|worker| !self.workers[*worker].is_dead));
        if !self.is_stormy() || alive.is_empty() {
            return;
        }
        let (index, node) = (alive[self.rng.random_range(0..alive.len())], self.rng.random_range(0..2));
        let worker = &mut self.workers[index];
        match self.rng.random_range(0..9) {
            0 => self.replace(index),
            1 => worker.member.leave(self.rng.random_bool(0.5)),
            2 => worker.frozen_until = until,
            3 | 4 => worker.cut_off_until = until,
            5 => self.crash(node, until),
            6 => (0..2).for_each(|node| self.crash(node, until)),
            7 => self.nodes[node].frozen_until = until,
            _ => self.nodes[node].wall_offset_ms += self.rng.random_range(-3_600_000..3_600_000),
        }
    }

    fn crash(&mut self, node: usize, until: u64) {
        self.refuse_calls(node);
        (self.nodes[node].copy, self.nodes[node].down_until) = (None, until);
    }

    fn lose_state(&mut self) {
        let until = self.now + self.rng.random_range(0..1_000);
        (0..2).for_each(|node| self.crash(node, until));
        self.stored = None;
    }

    fn refuse_calls(&mut self, node: usize) {
        self.nodes[node].switch = None;
        for Poll { worker, sent_as: sequence, .. } in std::mem::take(&mut self.nodes[node].polls) {
            self.send(worker, || Event::Reply { worker, sequence, answer: None });
        }
    }

    fn join(&mut self, cluster: &'static str) -> Result<(), Violation> {
        let index = self.workers.len();
        self.workers.push(Worker::new(format!("{cluster}-{index}"), cluster, clock_rate(&mut self.rng)));
        self.wake(index, None)
    }

    fn replace(&mut self, worker: usize) {
        self.workers[worker].is_dead = true;
        let delay = self.rng.random_range(0..2_000);
        self.after(delay, Event::Join(self.workers[worker].cluster));
    }

    /// A message to or from a worker may be lost, late or repeated.
    fn send(&mut self, worker: usize, message: impl Fn() -> Event) {
        let is_lost = self.now < self.workers[worker].cut_off_until || self.goes_wrong();
        for _ in 0..usize::from(!is_lost) + usize::from(self.goes_wrong()) {
            let longest = if self.goes_wrong() { [2_000, LONGEST_FAULT][self.rng.random_range(0..2)] } else { 20 };
            let delay = self.rng.random_range(1..longest);
            self.after(delay, message());
        }
    }

    fn wake(&mut self, index: usize, reply: Option<(u64, Option<Answer>)>) -> Result<(), Violation> {
        let (now, removed, worker) = (self.now, self.removed, &mut self.workers[index]);
        if worker.is_dead {
            return Ok(());
        }
        if let Some(frozen_for) = worker.frozen_until.checked_sub(now).filter(|left| *left > 0) {
            let again = |(sequence, answer)| Event::Reply { worker: index, sequence, answer };
            self.after(frozen_for, reply.map_or(Event::Wake(index), again));
            return Ok(());
        }
        worker.collect(now);
        match reply {
            Some((_, Some(answer))) => worker.member.answered(&tamper(answer, removed, worker, now), worker.clock(now)),
            Some((sequence, None)) => worker.member.failed(sequence, worker.clock(now)),
            None => {}
        }
        let longest_drain = [1, 300, 300, 3_000, 10_000][self.rng.random_range(0..5)];
        if let Some(report) = worker.act(now, self.rng.random_range(0..longest_drain)) {
            let node = self.rng.random_range(0..2);
            self.send(index, || Event::Request { worker: index, node, report: report.clone() });
        }
        match &self.workers[index] {
            worker if worker.member.has_left() => self.replace(index),
            worker => self.after(worker.wake_at - now, Event::Wake(index)),
        }
        self.check(index)
    }

    /// Work starts, or is prolonged, only when its worker wakes.
    fn check(&mut self, worker: usize) -> Result<(), Violation> {
        let (at_ms, worker) = (self.now, &self.workers[worker]);
        let is_rival = |other: &Worker| other.cluster != worker.cluster && other.is_working(at_ms);
        if worker.is_working(at_ms) && self.workers.iter().any(is_rival) {
            return Err(Violation::TwoClustersWork { at_ms });
        }
        let Some(permission) = worker.member.permission(worker.clock(at_ms)) else { return Ok(()) };
        let before = self.latest.replace((worker.cluster, permission.generation));
        if let Some((_, generation)) = before.filter(|(cluster, _)| *cluster != worker.cluster) {
            self.handovers += 1;
            // Without state or a witness, only the wall clock orders generations, and here it jumps.
            if permission.generation <= generation && !self.loses_state && self.removed.is_none() {
                return Err(Violation::GenerationDidNotRise { at_ms });
            }
        }
        Ok(())
    }

    fn receive(&mut self, worker: usize, node: usize, mut report: Report) {
        let (sent_as, due) = (report.sequence, self.now + self.config.poll_ms(report.activity));
        if self.lacks(Safeguard::SequenceNumbers) {
            report.sequence = self.serial;
        }
        self.nodes[node].polls.push(Poll { worker, report, sent_as, due });
        self.turn(node);
    }

    fn turn(&mut self, index: usize) {
        if self.now < self.nodes[index].down_until {
            return self.refuse_calls(index);
        }
        if self.now < self.nodes[index].frozen_until {
            return;
        }
        let Some(state) = self.settle(index) else { return self.refuse_calls(index) };
        let (config, next_turn, node) = (&self.config, self.now + TICK, &mut self.nodes[index]);
        node.switch = None;
        let ready = node.polls.extract_if(.., |poll| poll.due <= next_turn || state.has_news_for(&poll.report, config));
        let answer =
            |poll: Poll| (poll.worker, Answer { sequence: poll.sent_as, ..state.answer(&poll.report, config) });
        for (worker, answer) in ready.map(answer).collect::<Vec<_>>() {
            self.send(worker, || Event::Reply { worker, sequence: answer.sequence, answer: Some(answer) });
        }
    }

    /// Reads, decides and writes, and gives the state to answer from.
    fn settle(&mut self, index: usize) -> Option<State> {
        let skipped = if self.lacks(Safeguard::ListeningWithoutState) { LISTENING } else { 0 };
        let (unix_ms, monotonic) = (self.nodes[index].unix_ms(self.now), self.nodes[index].clock(self.now));
        let clock = if self.lacks(Safeguard::MonotonicClock) { unix_ms } else { monotonic };
        self.nodes[index].refresh(&self.stored, clock, || {
            let mut state = State::new(unix_ms);
            state.advance(skipped);
            state
        });
        let next = self.nodes[index].propose(&self.config, self.now);
        if self.nodes[index].copy.as_ref().is_some_and(|(version, state)| *version > 0 && *state == next) {
            return Some(next);
        }
        if self.goes_wrong() {
            self.turn(1 - index);
        }
        let stored_version = self.stored.as_ref().map_or(0, |(version, _)| *version);
        if stored_version != self.nodes[index].version() && !self.lacks(Safeguard::CompareAndSet) {
            return self.settle(index);
        }
        let seems_to_fail = self.goes_wrong();
        if !seems_to_fail || self.rng.random_bool(0.5) {
            self.stored = Some((stored_version + 1, next.clone()));
        }
        if !seems_to_fail {
            self.nodes[index].copy.clone_from(&self.stored);
        }
        (!seems_to_fail || self.lacks(Safeguard::StoringBeforeAnswering)).then_some(next)
    }
}

/// Clocks differ from each other by up to 4%.
fn clock_rate(rng: &mut ChaCha8Rng) -> f64 {
    rng.random_range(0.98..1.02)
}

fn tamper(answer: Answer, removed: Option<Safeguard>, worker: &Worker, now: u64) -> Answer {
    let (sequence, sent_at) = worker.last_sent;
    match removed {
        Some(Safeguard::OnlyTheLatestAnswer) => Answer { sequence, ..answer },
        _ if answer.lease_ms == 0 => answer,
        Some(Safeguard::LeaseFromTheSending) => Answer { lease_ms: answer.lease_ms + (now - sent_at), ..answer },
        Some(Safeguard::MarginForDrift) => Answer { lease_ms: answer.lease_ms * 100 / 95, ..answer },
        _ => answer,
    }
}
