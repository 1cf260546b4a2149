//! Recording a request neither allocates nor waits.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use crate::server::Server;
use crate::*;
use axum::http::{Request, Response};
use futures_util::FutureExt;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::convert::Infallible;
use std::future::ready;
use tower::{Layer, Service, service_fn};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: both calls go unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn recording_allocates_nothing_from_a_threads_first_request_on() {
    let agent = quick_agent(&Server::up().url()).0.start();
    let inner = service_fn(|_| ready(Ok::<_, Infallible>(Response::new(tidegate_agent::queue_time()))));
    let mut service = agent.layer().layer(inner);
    let request = |ms| Request::builder().header("x-request-start", waited(ms)).header("content-length", 9).body(());
    let requests: Vec<_> = (0..1000).map(|ms| request(ms * 500).unwrap()).collect();
    let before = ALLOCATIONS.get();
    let answered = requests.into_iter().filter_map(|request| service.call(request).now_or_never()).count();
    assert_eq!((answered, ALLOCATIONS.get() - before), (1000, 0));
}

/// With more threads than cores, one is bound to be paused inside any lock, and the others would then go to sleep.
#[cfg(target_os = "linux")]
#[test]
fn contending_threads_never_sleep() {
    let sleeps = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find(|line| line.starts_with("voluntary_ctxt_switches")).unwrap().to_owned()
    };
    let agent = quick_agent(&Server::up().url()).0.start();
    let (meter, header) = (agent.meter(), waited(3));
    let slept = || {
        let before = sleeps();
        (0..30_000).for_each(|_| drop(meter.begin(Some(header.as_bytes()), None)));
        before != sleeps()
    };
    // A page fault can put a thread to sleep too, but not in every round.
    tidegate_testkit::wait_until("a round in which hardly a thread sleeps", 60, || {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..32).map(|_| scope.spawn(slept)).collect();
            threads.into_iter().map(|thread| u32::from(thread.join().unwrap())).sum::<u32>() <= 2
        })
    });
}
