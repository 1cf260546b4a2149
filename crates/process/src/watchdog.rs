//! The process between a supervisor and its command.
//!
//! It is a fork of the supervisor that never calls `exec`, so it needs no shell and no help from `main`. The price
//! is that everything after the fork must be async-signal-safe: no allocation, no lock and no panic.
//!
//! It shares one socket with the supervisor. It reads deadlines, each a `u64` on [`clock`], and kills everything
//! when the last one passes or the socket closes. It writes the command's pid, later the command's wait status, and
//! lastly a zero once no descendant is left, each an `i32`.

#![allow(unsafe_code, reason = "there is no safe fork")]

use crate::title::Title;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::time::{ClockId, clock_gettime};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::process::Command;
use std::time::Duration;
use std::{io, mem, ptr};

pub const NEVER: u64 = u64::MAX;
const SOCKET: RawFd = 0;

/// Nanoseconds on a clock that all processes share, and that runs on while the machine sleeps.
pub fn clock() -> u64 {
    #[cfg(target_os = "linux")]
    let now = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Makes `command` start a watchdog, whose child then runs the program. `socket` must stay open until the spawn.
pub fn interpose(command: &mut Command, socket: &UnixStream) {
    let (socket, title) = (socket.as_raw_fd(), Title::prepare());
    // A group of its own keeps the watchdog clear of whatever is aimed at the supervisor's group.
    command.process_group(0);
    // SAFETY: `split` and all that it calls are async-signal-safe.
    unsafe { command.pre_exec(move || split(socket, title.as_ref())) };
}

/// Forks, and returns only in the process that is to run the program.
fn split(socket: RawFd, title: Option<&Title>) -> io::Result<()> {
    extern "C" fn wake(_: libc::c_int) {}

    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: this process has one thread, and the pointers are to live values.
    let forked = unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &signals(libc::sigfillset), ptr::null_mut());
        libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);
        libc::fork()
    };
    if forked < 0 {
        return Err(io::Error::last_os_error());
    }
    match Pid::from_raw(forked) {
        Some(command) => {
            title.inspect(|title| title.assume());
            watch(command, socket)
        }
        None => prepare_command(),
    }
}

fn prepare_command() -> io::Result<()> {
    process::setpgid(None, None)?;
    // For when the supervisor and the watchdog are killed together.
    #[cfg(target_os = "linux")]
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // SAFETY: default dispositions and an empty mask are always valid.
    unsafe {
        // Shells ignore these in background jobs, and a program that inherits that cannot be asked to stop.
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::signal(libc::SIGQUIT, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &signals(libc::sigemptyset), ptr::null_mut());
    }
    Ok(())
}

fn watch(command: Pid, socket: RawFd) -> ! {
    // SAFETY: nothing in this process uses another descriptor again.
    unsafe {
        libc::dup2(socket, SOCKET);
        close_from(SOCKET + 1);
    }
    report(command.as_raw_pid());
    if !ends_in_time(command) {
        kill_everything(command);
    }
    report(0);
    // SAFETY: unlike `exit`, this runs none of the supervisor's handlers.
    unsafe { libc::_exit(0) }
}

/// Waits until nothing is left, the deadline passes or the supervisor is gone.
fn ends_in_time(command: Pid) -> bool {
    let (mut deadline, mut message) = (NEVER, [0; 8]);
    while let Some(patience) = reap(command) {
        if readable_within(patience.min(Duration::from_nanos(deadline.saturating_sub(clock())))) {
            let Ok(8) = rustix::io::read(supervisor(), &mut message) else { return false };
            deadline = u64::from_ne_bytes(message);
        } else if clock() >= deadline {
            return false;
        }
    }
    true
}

/// Collects ended children. Gives how long to wait before looking again, or `None` when nothing is left.
fn reap(command: Pid) -> Option<Duration> {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == command => report(status.as_raw()),
            Ok(Some(_)) => {}
            // A child's end wakes the watchdog, but a wait does not count the time that the machine sleeps.
            Ok(None) => return Some(Duration::from_secs(1)),
            // Where orphans cannot be adopted, the group may have members that are not children.
            Err(_) => return process::test_kill_process_group(command).ok().map(|()| Duration::from_millis(20)),
        }
    }
}

fn kill_everything(command: Pid) {
    // Each round orphans the next generation. What outlasts them all is stuck in the kernel and will not run again.
    for _round in 0..1000 {
        let _ = process::kill_process_group(command, Signal::KILL);
        #[cfg(target_os = "linux")]
        let _ = kill_children();
        if reap(command).is_none() {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(target_os = "linux")]
fn kill_children() -> rustix::io::Result<()> {
    use rustix::fs::{Mode, OFlags, open};
    use rustix::process::{WaitId, WaitIdOptions};

    let mut list = [0; 4096];
    let length = rustix::io::read(open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty())?, &mut list)?;
    let words = list[..length].split(|byte| *byte == b' ');
    for pid in words.filter_map(|word| Pid::from_raw(str::from_utf8(word).ok()?.parse().ok()?)) {
        // The last number may be cut short, and /proc may count in another namespace: kill only a true child.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        if process::waitid(WaitId::Pid(pid), peek).is_ok() {
            let _ = process::kill_process(pid, Signal::KILL);
        }
    }
    Ok(())
}

/// Waits for the socket, a child's end or the time-out.
fn readable_within(timeout: Duration) -> bool {
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
    let mut blocked = signals(libc::sigfillset);
    // SAFETY: zeroes are an empty `fd_set`, and the pointers are to live values or may be null.
    unsafe {
        let mut readable: libc::fd_set = mem::zeroed();
        libc::FD_SET(SOCKET, &mut readable);
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        libc::pselect(SOCKET + 1, &mut readable, ptr::null_mut(), ptr::null_mut(), &timeout, &blocked) > 0
    }
}

fn report(value: i32) {
    let _ = rustix::io::write(supervisor(), &value.to_ne_bytes());
}

fn supervisor() -> BorrowedFd<'static> {
    // SAFETY: the watchdog never closes it.
    unsafe { BorrowedFd::borrow_raw(SOCKET) }
}

fn signals(initialise: unsafe extern "C" fn(*mut libc::sigset_t) -> libc::c_int) -> libc::sigset_t {
    // SAFETY: a signal set is plain integers.
    unsafe {
        let mut set = mem::zeroed();
        initialise(&mut set);
        set
    }
}

/// Lets go of the supervisor's ports, locks and pipes.
///
/// # Safety
/// No descriptor from `first` up may be used afterwards.
unsafe fn close_from(first: RawFd) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 {
            return;
        }
        // macOS, and Linux before 5.9.
        for descriptor in first..libc::getdtablesize() {
            libc::close(descriptor);
        }
    }
}
