//! A server's node, with its copy of the stored state.

use tidegate_gatekeeper::{Context, GateConfig, State, SwitchRequest};
use tidegate_wire::gate::Report;

const SOME_DAY_MS: i64 = 1_800_000_000_000;

/// The stored state, and its version.
pub type Stored = Option<(u64, State)>;

pub struct Poll {
    pub worker: usize,
    pub report: Report,
    /// The sequence number that the worker gave it.
    pub sent_as: u64,
    pub due: u64,
}

#[derive(Default)]
pub struct Node {
    pub clock_rate: f64,
    pub wall_offset_ms: i64,
    /// Calls fail at once while it is down, and wait while it is frozen.
    pub down_until: u64,
    pub frozen_until: u64,
    pub polls: Vec<Poll>,
    pub switch: Option<SwitchRequest>,
    pub copy: Stored,
    pub counted_to: u64,
}

impl Node {
    pub fn unix_ms(&self, now: u64) -> u64 {
        (SOME_DAY_MS + self.wall_offset_ms) as u64 + self.clock(now)
    }

    pub fn clock(&self, now: u64) -> u64 {
        (now as f64 * self.clock_rate) as u64
    }

    pub fn version(&self) -> u64 {
        self.copy.as_ref().map_or(0, |(version, _)| *version)
    }

    /// Counts the time up to `clock`, and takes over what another node has stored.
    pub fn refresh(&mut self, stored: &Stored, clock: u64, fresh: impl FnOnce() -> State) {
        let elapsed = clock.saturating_sub(std::mem::replace(&mut self.counted_to, clock));
        self.copy.iter_mut().for_each(|(_, state)| state.advance(elapsed));
        if self.copy.is_none() || self.version() != stored.as_ref().map_or(0, |(version, _)| *version) {
            let (version, mut state) = stored.clone().unwrap_or_else(|| (0, fresh()));
            self.copy.iter().for_each(|(_, earlier)| state.keep_time_from(earlier));
            self.copy = Some((version, state));
        }
    }

    /// The state that follows from the calls that this node holds.
    pub fn propose(&self, config: &GateConfig, now: u64) -> State {
        let context = Context { config, unix_ms: self.unix_ms(now) };
        let mut state = self.copy.clone().expect("a refreshed node").1;
        for poll in &self.polls {
            state.hear(&poll.report, context).unwrap();
        }
        let _may_be_refused = self.switch.as_ref().map(|request| state.request_switch(request, context));
        state.step(context);
        self.polls.iter().for_each(|poll| state.offer_lease(&poll.report, config));
        state
    }
}
