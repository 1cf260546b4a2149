//! A worker with a queue of its own: an adapter says what waits, and a guard says what runs.
//!
//!     TIDEGATE_AGENT_DEV=true cargo run -p tidegate-agent --example worker

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tidegate_agent::{AdapterError, Agent, Queue, WorkerAdapter};

/// When each waiting email was queued. A real application would keep these in a store that its replicas share.
#[derive(Clone)]
struct Emails(Arc<Mutex<VecDeque<Instant>>>);

impl Emails {
    fn next(&self) -> Option<Instant> {
        self.0.lock().unwrap().pop_front()
    }
}

impl WorkerAdapter for Emails {
    fn name(&self) -> &str {
        "emails"
    }

    fn read(&mut self) -> Result<Vec<Queue>, AdapterError> {
        let waiting = self.0.lock().unwrap();
        let oldest = waiting.front().map_or(Duration::ZERO, Instant::elapsed);
        Ok(vec![Queue::new("emails").waiting(waiting.len() as u64).oldest(oldest)])
    }
}

fn main() {
    tracing_subscriber::fmt::init();
    let emails = Emails(Arc::new(Mutex::new([Instant::now(); 10].into())));
    let agent = Agent::builder().adapter(emails.clone()).report_interval(Duration::from_secs(1)).start();
    let jobs = agent.jobs("emails");
    while emails.next().is_some() {
        let _running = jobs.begin();
        std::thread::sleep(Duration::from_millis(300));
    }
    agent.shutdown();
}
