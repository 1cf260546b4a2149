//! The supervisor's handle on a command and all that it starts.

use crate::Table;
use crate::watchdog;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::{net::UnixStream, process::ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How a command is asked to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    pub signal: Signal,
    /// The time from the signal to KILL.
    pub grace: Duration,
}

/// A command in a process group of its own. Dropping it kills the command and its descendants.
///
/// When the command ends by itself, whatever it left behind is stopped as by [`Group::stop`].
#[derive(Debug)]
pub struct Group(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    socket: UnixStream,
    watchdog: u32,
    command: Pid,
    stop: Stop,
    state: Mutex<State>,
    ended: Condvar,
}

/// Times are on the watchdog's clock.
#[derive(Debug)]
struct State {
    deadline: u64,
    grace_ends: Option<u64>,
    /// Many workers take a second stop signal as an order to drop their jobs, so nobody gets two.
    asked_to_stop: Vec<u32>,
    status: Option<ExitStatus>,
}

/// Whether a shell that traps a signal is left to deal with its children.
#[derive(Clone, Copy, PartialEq)]
enum Traps {
    Trust,
    Pass,
}

impl Group {
    /// Starts `command`, from any thread. It is killed at `deadline` unless [`Group::set_deadline`] moves that.
    ///
    /// To read its output, give the command the writing end of a [`std::io::pipe`].
    pub fn spawn(mut command: Command, stop: Stop, deadline: Option<Instant>) -> io::Result<Self> {
        let (mut socket, far_end) = UnixStream::pair()?;
        let deadline = on_watchdog_clock(deadline);
        socket.write_all(&deadline.to_ne_bytes())?;
        watchdog::interpose(&mut command, &far_end);
        let watchdog = command.spawn()?;
        drop((command, far_end));

        let command = Pid::from_raw(receive(&socket)?).ok_or(io::ErrorKind::InvalidData)?;
        let state = Mutex::new(State { deadline, grace_ends: None, asked_to_stop: Vec::new(), status: None });
        let shared = Arc::new(Shared { socket, watchdog: watchdog.id(), command, stop, state, ended: Condvar::new() });
        let group = Self(Arc::clone(&shared));
        std::thread::Builder::new().name("process-group".into()).spawn(move || shared.follow(watchdog))?;
        Ok(group)
    }

    /// The command's pid, which is also its group's id.
    pub fn pid(&self) -> u32 {
        self.0.command.as_raw_pid().unsigned_abs()
    }

    /// The command's processes, descendants included. Where those cannot be listed, it is the command's alone.
    pub fn pids(&self, table: &Table) -> Vec<u32> {
        if self.try_wait().is_some() {
            return Vec::new();
        }
        table.walk(self.0.watchdog, self.pid(), |_| true).unwrap_or_else(|| vec![self.pid()])
    }

    /// Signals the command. If that is a shell with no trap for the signal, what it runs is signalled too.
    pub fn signal(&self, signal: Signal) {
        if self.try_wait().is_none() {
            self.0.signal_heads(signal, Traps::Trust, &mut Vec::new());
        }
    }

    /// Sends the stop signal as [`Group::signal`] does, and has everything killed after the grace period. It returns
    /// at once, and calling it again changes nothing.
    pub fn stop(&self) {
        self.stop_once(Traps::Trust);
    }

    /// [`Group::stop`], but what a shell runs is signalled even if the shell has a trap. That suits scripts written for
    /// a Procfile, which count on the whole group being signalled.
    pub fn stop_past_traps(&self) {
        self.stop_once(Traps::Pass);
    }

    fn stop_once(&self, traps: Traps) {
        let mut state = self.0.state();
        if state.grace_ends.is_none() {
            self.0.ask_to_stop(traps, &mut state);
        }
    }

    /// Has everything killed now.
    pub fn kill(&self) {
        let _ = self.0.socket.shutdown(Shutdown::Write);
    }

    /// Has everything killed at `deadline`, even if this process is frozen by then. It replaces the last deadline,
    /// but never lengthens a grace period.
    pub fn set_deadline(&self, deadline: Option<Instant>) {
        let mut state = self.0.state();
        state.deadline = on_watchdog_clock(deadline);
        self.0.send_deadline(&state);
    }

    /// The command's exit status, once it and all its descendants have ended.
    pub fn try_wait(&self) -> Option<ExitStatus> {
        self.0.state().status
    }

    /// [`Group::try_wait`], waiting for up to `timeout`.
    pub fn wait_timeout(&self, timeout: Duration) -> Option<ExitStatus> {
        let waited = self.0.ended.wait_timeout_while(self.0.state(), timeout, |state| state.status.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.status
    }

    /// [`Group::try_wait`], waiting for as long as it takes.
    pub fn wait(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.wait_timeout(Duration::MAX) {
                return status;
            }
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Listens to the watchdog until it ends.
    fn follow(&self, mut watchdog: Child) {
        let status = receive(&self.socket);
        self.ask_to_stop(Traps::Trust, &mut self.state());
        if receive(&self.socket).is_err() {
            // Something killed the watchdog before its work was done.
            let _ = kill_process_group(self.command, Signal::KILL);
        }
        let _ = watchdog.wait();
        self.state().status = Some(ExitStatus::from_raw(status.unwrap_or(Signal::KILL.as_raw())));
        self.ended.notify_all();
    }

    fn ask_to_stop(&self, traps: Traps, state: &mut State) {
        state.grace_ends.get_or_insert_with(|| after(watchdog::clock(), self.stop.grace));
        self.send_deadline(state);
        self.signal_heads(self.stop.signal, traps, &mut state.asked_to_stop);
    }

    /// Signals the processes that no other will pass a signal on to, unless they are in `signalled`, and adds them.
    /// A worker's own children are left to it, since a pool's process or a job's `ffmpeg` would die of the signal.
    fn signal_heads(&self, signal: Signal, traps: Traps, signalled: &mut Vec<u32>) {
        let (table, group) = (Table::read(), self.command.as_raw_pid().unsigned_abs());
        let keeps_it = |pid| traps == Traps::Trust && table.traps(pid, signal);
        // What a shell starts after it was signalled is its cleaning up.
        let passes_on = |pid| !signalled.contains(&pid) && table.is_shell(pid) && !keeps_it(pid);
        let Some(heads) = table.walk(self.watchdog, group, passes_on) else {
            if signalled.is_empty() {
                signalled.push(group);
                let _ = kill_process_group(self.command, signal);
            }
            return;
        };
        for head in heads {
            if let Some(pid) = Pid::from_raw(head.cast_signed()).filter(|_| !signalled.contains(&head)) {
                signalled.push(head);
                let _ = kill_process(pid, signal);
            }
        }
    }

    fn send_deadline(&self, state: &State) {
        let deadline = state.deadline.min(state.grace_ends.unwrap_or(watchdog::NEVER));
        // This fails only when there is nothing left to kill.
        let _ = (&self.socket).write_all(&deadline.to_ne_bytes());
    }
}

/// Collects every child of this process that has ended, as PID 1 must. A [`Group`] loses nothing by it, but a
/// [`Child`] loses its status, and a failing spawn on another thread would panic: call both from one thread.
pub fn reap_strays() {
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
}

fn receive(mut socket: &UnixStream) -> io::Result<i32> {
    let mut message = [0; 4];
    socket.read_exact(&mut message)?;
    Ok(i32::from_ne_bytes(message))
}

fn on_watchdog_clock(deadline: Option<Instant>) -> u64 {
    // In this order, a pause between the two readings can only bring the deadline forward.
    let now = watchdog::clock();
    deadline.map_or(watchdog::NEVER, |deadline| after(now, deadline.saturating_duration_since(Instant::now())))
}

fn after(now: u64, wait: Duration) -> u64 {
    now.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX))
}
