//! Connects a [`Member`] to a server, inside its owner's event loop.

use crate::log::Logger;
use crate::member::{Answer, Member, Report};
use crate::server::Failure;
use crate::{Error, Server, clock};
use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, SystemTime};
use tidegate_wire::gate::check_name;
use tracing::Level;

/// How long a member that is leaving tries to release its lease.
const FAREWELL: Duration = Duration::from_secs(5);

/// What wakes an event loop.
pub(crate) enum Wake<E> {
    Reply(u64, Result<Answer, Failure>),
    Event(E),
}

pub(crate) struct Link<E> {
    pub member: Member,
    server: Server,
    logger: Logger,
    waker: Sender<Wake<E>>,
    has_joined: bool,
    /// Why the last report failed. It is logged only when it changes.
    trouble: Option<String>,
}

impl<E: Send + 'static> Link<E> {
    pub fn new(
        server: Server,
        cluster: &str,
        drain_time: Duration,
        logger: Logger,
        waker: Sender<Wake<E>>,
    ) -> Result<Self, Error> {
        check_name("cluster", cluster)?;
        let member = Member::new(unique_name(), cluster.into(), drain_time);
        Ok(Self { member, server, logger, waker, has_joined: false, trouble: None })
    }

    /// Whether any report has been answered, or has failed.
    pub fn has_tried(&self) -> bool {
        self.has_joined || self.trouble.is_some()
    }

    /// Sends the report that is due, or else waits up to `patience` for something to happen.
    ///
    /// It fails only if the server refuses a member that it has never accepted. Later, work goes on under the lease.
    pub fn wait(&mut self, inbox: &Receiver<Wake<E>>, is_busy: bool, patience: Duration) -> Result<Option<E>, Error> {
        let now = clock::now();
        if let Some(report) = self.member.report(now, is_busy) {
            self.send(report);
            // The permission may have lapsed since the caller last looked.
            return Ok(None);
        }
        match inbox.recv_timeout(self.member.wake_at(now).saturating_sub(now).min(patience)) {
            Ok(Wake::Event(event)) => return Ok(Some(event)),
            Ok(Wake::Reply(sequence, Err(Failure::Refused(why)))) if !self.has_joined => {
                self.member.failed(sequence, clock::now());
                return Err(Error::Refused(why));
            }
            Ok(Wake::Reply(sequence, reply)) => self.receive(sequence, reply),
            Err(_) if !self.has_tried() && clock::now() >= self.member.wake_at(now) => self.complain("no reply".into()),
            Err(_) => {}
        }
        Ok(None)
    }

    /// Releases the lease. No work may be running.
    pub fn leave(&mut self, inbox: &Receiver<Wake<E>>, failed: bool) {
        self.member.leave(failed);
        let deadline = clock::now() + FAREWELL;
        while let Some(patience) = deadline.checked_sub(clock::now()) {
            let is_refused = self.wait(inbox, false, patience).is_err();
            if self.member.has_left() || is_refused || (!self.has_joined && self.trouble.is_some()) {
                return;
            }
        }
        self.logger.log(Level::WARN, "left without telling the gate, so a switch may have to wait out the lease");
    }

    /// Each report has its own thread, since the one before may still be held by the server.
    fn send(&mut self, report: Report) {
        let (server, waker, sequence) = (self.server.clone(), self.waker.clone(), report.sequence);
        let exchange = move || drop(waker.send(Wake::Reply(sequence, server.report(&report))));
        if let Err(error) = crate::spawn(exchange) {
            self.receive(sequence, Err(Failure::Unreachable(error.to_string())));
        }
    }

    fn receive(&mut self, sequence: u64, reply: Result<Answer, Failure>) {
        match reply {
            Ok(answer) => {
                self.member.answered(&answer, clock::now());
                self.has_joined = true;
                if self.trouble.take().is_some() {
                    self.logger.log(Level::INFO, "reached the gate");
                }
            }
            Err(failure) => {
                self.member.failed(sequence, clock::now());
                self.complain(failure.to_string());
            }
        }
    }

    pub fn complain(&mut self, trouble: String) {
        if self.trouble.as_ref() != Some(&trouble) {
            self.logger.log(Level::WARN, &format!("cannot reach the gate, and will keep trying: {trouble}"));
            self.trouble = Some(trouble);
        }
    }
}

/// The host and the pid, for people, and a random part, since a container comes back with both the same.
fn unique_name() -> String {
    let host =
        std::env::var("DYNO").or(std::env::var("HOSTNAME")).or_else(|_| std::fs::read_to_string("/etc/hostname"));
    let host: String = host.unwrap_or_default().trim().chars().take(63).collect();
    let host = if check_name("member", &host).is_ok() { &host } else { "member" };
    let random = RandomState::new().hash_one(SystemTime::now()) >> 16;
    format!("{host}-{}-{random:012x}", std::process::id())
}
