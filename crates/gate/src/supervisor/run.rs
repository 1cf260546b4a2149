//! The supervisor's event loop.

use super::hooks::{Hook, Toggle};
use super::{Signal, Stop, Supervisor};
use crate::link::{Link, Wake};
use crate::log::Logger;
use crate::{Error, clock};
use signal_hook::consts::signal::*;
use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use tidegate_process::Group;

const SIGNALS: [i32; 12] =
    [SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGTTIN, SIGWINCH, SIGALRM];

enum Event {
    Signal(i32),
    ProcessEnded,
}

impl Supervisor {
    /// Runs until the command ends by itself or this process gets TERM, and gives the status to exit with: the
    /// command's own, or 128 plus the signal that ended it. A command that cannot be run gives 127 at once.
    ///
    /// It takes over this process's signals and reaps all its children, as PID 1 must. TERM stops the command with its
    /// stop signal; other signals are passed on as they are.
    ///
    /// # Errors
    /// If the server refuses the token, the gate or the cluster from the start.
    pub fn run(self) -> Result<u8, Error> {
        // A member that stood by with such a command would let a switch stop the cluster that can work.
        if let Some(program) = self.command.first().and_then(|program| program.to_str())
            && let Some(advice) = tidegate_process::why_unrunnable(program, ".".as_ref(), std::env::var_os("PATH"))
        {
            tracing::error!("cannot start {program}: {advice}");
            return Ok(127);
        }
        let (waker, inbox) = mpsc::channel();
        let mut signals = signal_hook::iterator::Signals::new(SIGNALS)?;
        let on_signal = waker.clone();
        crate::spawn(move || {
            signals.forever().for_each(|signal| drop(on_signal.send(Wake::Event(Event::Signal(signal)))))
        })?;

        let drain_time = self.stop.grace.saturating_add(Duration::from_secs(1));
        let link = Link::new(self.server.clone(), &self.cluster, drain_time, Logger::default(), waker.clone())?;
        let mut run = Run::new(self, link, waker);
        loop {
            run.reconcile();
            match run.exit.filter(|_| run.command.is_none()) {
                Some(status) if !run.is_busy() => {
                    run.link.leave(&inbox, false);
                    return Ok(status);
                }
                Some(_) if run.toggle.hopeless() == Some(Hook::Deactivate) => {
                    tracing::error!("the on-deactivate hook keeps failing, so the lease is left to run out");
                    return Ok(1);
                }
                _ => {}
            }
            let patience = run.toggle.retry_at().map_or(Duration::MAX, |at| at.saturating_sub(clock::now()));
            if let Some(Event::Signal(signal)) = run.link.wait(&inbox, run.is_busy(), patience)? {
                run.on_signal(signal);
            }
        }
    }
}

struct Run {
    settings: Supervisor,
    link: Link<Event>,
    waker: Sender<Wake<Event>>,
    command: Option<Arc<Group>>,
    hook: Option<Arc<Group>>,
    toggle: Toggle,
    /// The generation under which work was last started.
    generation: u64,
    /// The command has been told to stop, so its end is not news.
    is_stopping: bool,
    /// An INT or QUIT was passed on, so the command's end is no failure, and the supervisor's too.
    is_interrupted: bool,
    /// Once set, the supervisor is on its way out.
    exit: Option<u8>,
}

impl Run {
    fn new(settings: Supervisor, link: Link<Event>, waker: Sender<Wake<Event>>) -> Self {
        tracing::info!("joining the gate, to stand by until {} is active", settings.cluster);
        let (command, hook, toggle, generation, is_stopping, is_interrupted, exit) = Default::default();
        Self { settings, link, waker, command, hook, toggle, generation, is_stopping, is_interrupted, exit }
    }

    fn stays_up(&self) -> bool {
        self.settings.hooks.is_some()
    }

    /// Whether work may be running.
    fn is_busy(&self) -> bool {
        if self.stays_up() { self.toggle.is_on() } else { self.command.is_some() }
    }

    /// The generation to work under. Work from an older one must end first, since its environment is out of date.
    fn wanted(&self) -> Option<u64> {
        let generation = self.link.member.permission(clock::now())?.generation;
        (generation == self.generation || !self.is_busy()).then_some(generation)
    }

    fn reconcile(&mut self) {
        // This comes first, so that a command that was killed at the end of its lease has not "ended by itself".
        if !self.stays_up() && self.wanted().is_none() {
            self.stop_command();
        }
        self.collect_command();
        let should_run = if self.stays_up() { !self.settings.command.is_empty() } else { self.wanted().is_some() };
        if should_run && self.command.is_none() && self.exit.is_none() {
            self.start_command();
        }
        if self.stays_up() {
            self.reconcile_hooks();
        }
        let deadline = self.deadline();
        self.command.iter().for_each(|command| command.set_deadline(deadline));
    }

    /// When the watchdog must kill the command.
    fn deadline(&self) -> Option<Instant> {
        let may_work = !self.stays_up() || self.toggle.is_on();
        // In this order, a pause between the two readings can only bring the deadline forward.
        let now = Instant::now();
        now.checked_add(self.link.member.lease_end().saturating_sub(clock::now())).filter(|_| may_work)
    }

    fn start_command(&mut self) {
        let Some((program, arguments)) = self.settings.command.split_first() else { return self.end(0, false) };
        let mut command = Command::new(program);
        command.args(arguments);
        if let Some(generation) = self.wanted().filter(|_| !self.stays_up()) {
            tracing::info!(generation, "{} is active: starting the command", self.settings.cluster);
            command.env("TIDEGATE_GENERATION", generation.to_string());
            self.generation = generation;
        }
        match self.spawn(command, self.settings.stop, self.deadline()) {
            Ok(group) => (self.command, self.is_stopping) = (Some(group), false),
            Err(error) => {
                tracing::error!("cannot start {}: {error}", program.display());
                self.end(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }, true);
            }
        }
    }

    fn stop_command(&mut self) {
        if let Some(command) = self.command.as_ref().filter(|_| !self.is_stopping) {
            command.stop();
            tracing::info!("draining: the command has {:?} to finish its work", self.settings.stop.grace);
            self.is_stopping = true;
        }
    }

    fn collect_command(&mut self) {
        let Some(status) = self.command.as_ref().and_then(|command| command.try_wait()) else { return };
        self.command = None;
        if self.is_stopping && self.exit.is_none() && !self.is_interrupted {
            return tracing::info!("{} stands by: the command has stopped ({status})", self.settings.cluster);
        }
        tracing::info!("the command has ended ({status})");
        self.end(exit_code(status), !status.success() && !self.is_interrupted);
    }

    fn reconcile_hooks(&mut self) {
        if let Some(status) = self.hook.as_ref().and_then(|hook| hook.try_wait()) {
            if !status.success() {
                tracing::warn!("the hook failed ({status})");
            }
            self.hook = None;
            self.toggle.ended(status.success(), clock::now());
        }
        let has_lost_command = !self.settings.command.is_empty() && self.command.is_none();
        match self.toggle.hopeless() {
            // Whatever the hooks switched has ended with the command.
            _ if has_lost_command => self.toggle = Toggle::default(),
            Some(Hook::Activate) => self.end(1, true),
            Some(Hook::Deactivate) if self.exit.is_some() => self.stop_command(),
            _ => {}
        }
        let wanted = self.wanted();
        if let Some(hook) = self.toggle.next(wanted.is_some(), clock::now()) {
            self.generation = wanted.unwrap_or(self.generation);
            self.start_hook(hook);
        }
        if self.exit.is_some() && !self.toggle.is_on() {
            self.stop_command();
        }
    }

    fn start_hook(&mut self, hook: Hook) {
        let Some(hooks) = &self.settings.hooks else { return };
        let (name, script) = match hook {
            Hook::Activate => ("on-activate", &hooks.on_activate),
            Hook::Deactivate => ("on-deactivate", &hooks.on_deactivate),
        };
        tracing::info!("running the {name} hook");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).env("TIDEGATE_GENERATION", self.generation.to_string());
        if let Some(group) = &self.command {
            group.set_deadline(self.deadline());
            command.env("TIDEGATE_PID", group.pid().to_string());
        }
        let stop = Stop { signal: Signal::TERM, ..self.settings.stop };
        match self.spawn(command, stop, Instant::now().checked_add(stop.grace)) {
            Ok(group) => self.hook = Some(group),
            Err(error) => {
                tracing::error!("cannot start the {name} hook: {error}");
                self.toggle.ended(false, clock::now());
            }
        }
    }

    fn spawn(&self, mut command: Command, stop: Stop, deadline: Option<Instant>) -> io::Result<Arc<Group>> {
        // A background process group that reads from its terminal is suspended.
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        command.env("TIDEGATE_CLUSTER", &self.settings.cluster);
        let group = Arc::new(Group::spawn(command, stop, deadline)?);
        let (watched, waker) = (Arc::clone(&group), self.waker.clone());
        crate::spawn(move || {
            watched.wait();
            let _ = waker.send(Wake::Event(Event::ProcessEnded));
        })?;
        Ok(group)
    }

    fn on_signal(&mut self, signal: i32) {
        match (signal, &self.command) {
            (SIGCHLD, _) => tidegate_process::reap_strays(),
            (SIGTERM, _) | (SIGINT | SIGQUIT, None) => self.end(0, false),
            (_, Some(command)) => {
                self.is_interrupted |= matches!(signal, SIGINT | SIGQUIT);
                Signal::from_named_raw(signal).into_iter().for_each(|signal| command.signal(signal));
            }
            (_, None) => {}
        }
    }

    /// Sets out to leave the gate. The first reason decides whether that is a failure, and the first error's status
    /// stands.
    fn end(&mut self, status: u8, failed: bool) {
        self.link.member.leave(failed);
        self.exit = self.exit.filter(|first| *first != 0).or(Some(status));
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
