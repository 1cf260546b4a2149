//! Gathers lines until they span enough time to measure.

use crate::line::Line;
use serde::{Deserialize, Serialize};

/// Counters that stand still for longer than this many seconds are idle, not between heartbeats.
const LONGEST_HEARTBEAT: f64 = 10.0;
/// Lines that come sooner than this are gathered, because a rate over an instant is mostly noise.
const SHORTEST: f64 = 0.75;

/// What happened between two lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    pub from: f64,
    /// The queue at the start.
    pub waiting: Option<f64>,
    pub wait: Option<f64>,
    pub busy: Option<f64>,
    /// `None` if any line lacked it.
    pub completed: Option<f64>,
    /// The seconds of work that ready replicas offered.
    pub replica_seconds: f64,
    /// Jobs waited at every line.
    pub saturated: bool,
    /// The count of waiting jobs was cut short at some line.
    pub capped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Windows {
    open: Option<Window>,
    ready: u32,
    busy: Option<f64>,
    moved_at: Option<f64>,
    /// About the shortest time between two moves of the counters, which is their heartbeat if they have one.
    beat: Option<f64>,
}

impl Windows {
    /// Returns the window that `line` closes. None lasts much less than `shortest`.
    pub fn add(&mut self, line: &Line, shortest: f64) -> Option<Window> {
        let moved = self.note_counters(line);
        let was_ready = std::mem::replace(&mut self.ready, line.ready).min(line.replicas);
        let (Some(window), Some(elapsed)) = (&mut self.open, line.elapsed) else { return self.reopen(line).and(None) };
        window.completed = window.completed.zip(line.completed).map(|(sum, more)| sum + more);
        window.replica_seconds += (f64::from(was_ready) + f64::from(line.ready)) / 2.0 * elapsed;
        window.saturated &= line.has_queue();
        window.capped |= line.capped;

        let span = line.at - window.from;
        let complete = match line.completed {
            // Each process reports once in a heartbeat, so a whole one hears from them all.
            Some(_) if moved => span >= line.lag.unwrap_or(0.0) - line.step / 2.0,
            Some(_) => span > 1.5 * line.lag.or(self.beat).unwrap_or(LONGEST_HEARTBEAT),
            None => !line.is_repeat,
        };
        if complete && span >= SHORTEST.max(0.9 * shortest) { self.reopen(line) } else { None }
    }

    pub fn open(&self) -> Option<&Window> {
        self.open.as_ref()
    }

    /// Drops the open window, whose lines must teach nothing.
    pub fn interrupt(&mut self) {
        self.open = None;
    }

    fn note_counters(&mut self, line: &Line) -> bool {
        let was_busy = std::mem::replace(&mut self.busy, line.busy);
        let moved = line.completed.is_some_and(|completed| completed > 0.0) || was_busy != line.busy;
        if moved && let Some(before) = self.moved_at.replace(line.at) {
            let relaxed = self.beat.map_or(LONGEST_HEARTBEAT, |beat| 1.02 * beat.max(0.1));
            self.beat = Some((line.at - before).min(relaxed).min(LONGEST_HEARTBEAT));
        }
        moved
    }

    fn reopen(&mut self, line: &Line) -> Option<Window> {
        let Line { at: from, waiting, wait, busy, capped, .. } = *line;
        let (completed, saturated) = (Some(0.0), line.has_queue());
        self.open.replace(Window { from, waiting, wait, busy, completed, replica_seconds: 0.0, saturated, capped })
    }
}
