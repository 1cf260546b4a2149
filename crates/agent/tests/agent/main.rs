#[cfg(feature = "actix-web")]
mod actix;
mod cost;
mod middleware;
#[cfg(all(feature = "sidekiq", feature = "resque", feature = "delayed-job", feature = "que"))]
mod readers;
mod reporter;
mod server;
mod workers;

use std::sync::{Arc, Mutex};
use std::time::Duration;
use tidegate_agent::{Agent, Builder, Level};

/// An agent that reports ten times a second, and what it logs.
fn quick_agent(url: &str) -> (Builder, Lines) {
    let lines = Lines::default();
    let kept = lines.clone();
    let builder = Agent::builder().url(url).replica("web.1").report_interval(Duration::from_millis(100));
    (builder.logger(move |level, line| kept.0.lock().unwrap().push((level, line.into()))), lines)
}

#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<(Level, String)>>>);

impl Lines {
    fn at(&self, wanted: Level) -> Vec<String> {
        self.0.lock().unwrap().iter().filter(|(level, _)| *level == wanted).map(|(_, line)| line.clone()).collect()
    }
}

/// `X-Request-Start` for a request that has waited `ms`.
fn waited(ms: u64) -> String {
    format!("t={:.6}", tidegate_testkit::now() - ms as f64 / 1000.0)
}
