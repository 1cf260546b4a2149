//! How far a long simulation has come, on standard error.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const WHOLE: u64 = 1_000_000;
/// Where no bar can be drawn, as in a CI log.
const LINE_EVERY: Duration = Duration::from_secs(5);

/// Runs `work`, which reports each further share of itself that is done.
pub fn showing<T>(work: impl FnOnce(&(dyn Fn(f64) + Sync)) -> T) -> T {
    let style = ProgressStyle::with_template("simulating {bar:30} {percent}%").expect("a valid template");
    let bar = &ProgressBar::new(WHOLE).with_style(style);
    let result = std::thread::scope(|threads| {
        let (_working, ended) = channel::<()>();
        threads.spawn(move || {
            while bar.is_hidden() && ended.recv_timeout(LINE_EVERY) == Err(RecvTimeoutError::Timeout) {
                let _ = writeln!(std::io::stderr(), "simulating: {}%", 100 * bar.position() / WHOLE);
            }
        });
        work(&|share| bar.inc((share * WHOLE as f64) as u64))
    });
    bar.finish_and_clear();
    result
}
