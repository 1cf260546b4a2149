//! One replica: a thread that keeps its command running until it is removed.

use super::{Config, output};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tidegate_process::{Group, Stop, Table};
use tokio::sync::{Notify, watch};

/// A run this long was no failure to start.
const STEADY: Duration = Duration::from_secs(10);
/// This many short runs in a row are a crash loop.
const CRASH_LOOP: u32 = 3;
/// How long the last lines of a replica that has ended may take to be written.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(super) struct Replica {
    pub id: String,
    pub number: u32,
    state: Mutex<State>,
    removal: Condvar,
    ended: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    removed: bool,
    /// The command, and since when it runs.
    running: Option<(Arc<Group>, Instant)>,
    short_runs: u32,
    last_end: String,
}

impl Replica {
    /// `changed` is told whenever the command starts or ends.
    pub fn start(config: Arc<Config>, service: String, number: u32, changed: Arc<Notify>) -> io::Result<Arc<Self>> {
        let (id, ended) = (format!("{service}.{number}"), watch::Sender::new(false));
        let replica = Arc::new(Self { id, number, state: Mutex::default(), removal: Condvar::new(), ended });
        let supervised = Arc::clone(&replica);
        std::thread::Builder::new().name("replica".into()).spawn(move || {
            supervised.supervise(&config, &service, &changed);
            supervised.ended.send_replace(true);
            changed.notify_one();
        })?;
        Ok(replica)
    }

    /// Asks the command to stop, without waiting for it.
    pub fn remove(&self) {
        let mut state = self.state();
        state.removed = true;
        if let Some((group, _)) = &state.running {
            group.stop_past_traps();
        }
        self.removal.notify_all();
    }

    pub fn is_removed(&self) -> bool {
        self.state().removed
    }

    pub fn has_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub async fn ended(&self) {
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }

    pub fn describe(&self, table: &Table) -> crate::Replica {
        let state = self.state();
        let pids = state.running.iter().flat_map(|(group, _)| group.pids(table));
        let ready = state.running.is_some() && !state.is_crashing();
        crate::Replica { id: self.id.clone(), ready, pids: pids.collect() }
    }

    /// How the command last ended, while it is in a crash loop.
    pub fn crash(&self) -> Option<String> {
        let state = self.state();
        state.is_crashing().then(|| state.last_end.clone())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn supervise(&self, config: &Config, service: &str, changed: &Notify) {
        let mut state = self.state();
        while !state.removed {
            let started = Instant::now();
            // The lock is held, so that a removal comes either before the start or when there is a command to stop.
            state.last_end = match self.spawn(config, service) {
                Ok((group, output_ended)) => {
                    state.running = Some((Arc::clone(&group), started));
                    drop(state);
                    changed.notify_one();
                    let status = group.wait();
                    let _ = output_ended.recv_timeout(LAST_WORDS);
                    state = self.state();
                    state.running = None;
                    format!("ended with {status}")
                }
                Err(error) => format!("could not start: {}", config.launch().obstacle().unwrap_or(error.to_string())),
            };
            if state.removed {
                return;
            }
            state.short_runs = if started.elapsed() < STEADY { state.short_runs.saturating_add(1) } else { 0 };
            let pause = pause_after(state.short_runs);
            tracing::warn!(service, "{} {}; starting it again in {pause:?}", self.id, state.last_end);
            changed.notify_one();
            let waited = self.removal.wait_timeout_while(state, pause, |state| !state.removed);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Starts the command, and gives a channel that closes once its output has been relayed.
    fn spawn(&self, config: &Config, service: &str) -> io::Result<(Arc<Group>, std::sync::mpsc::Receiver<()>)> {
        let (id, (reader, writer), (relaying, relayed)) = (self.id.clone(), io::pipe()?, std::sync::mpsc::channel());
        std::thread::Builder::new().name("replica-output".into()).spawn(move || {
            output::relay(&id, reader, io::stdout());
            drop(relaying);
        })?;
        let mut command = config.launch().command(service);
        command.env("TIDEGATE_REPLICA_ID", &self.id).env("TIDEGATE_REPLICA_NUMBER", self.number.to_string());
        command.stdout(writer.try_clone()?).stderr(writer);
        let stop = Stop { signal: config.stop_signal.unwrap_or_default().into(), grace: config.grace.0 };
        Ok((Arc::new(Group::spawn(command, stop, None)?), relayed))
    }
}

impl State {
    fn is_crashing(&self) -> bool {
        self.short_runs >= CRASH_LOOP && self.running.as_ref().is_none_or(|(_, since)| since.elapsed() < STEADY)
    }
}

fn pause_after(short_runs: u32) -> Duration {
    (Duration::from_millis(250) * 2_u32.saturating_pow(short_runs)).min(Duration::from_secs(30))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pause_doubles_up_to_half_a_minute() {
        let pauses = [0, 1, 2, 3, 7, u32::MAX].map(|short_runs| super::pause_after(short_runs).as_millis());
        assert_eq!(pauses, [250, 500, 1000, 2000, 30_000, 30_000]);
    }
}
