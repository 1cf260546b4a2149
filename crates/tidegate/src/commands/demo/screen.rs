//! What the demo prints: plain lines that read as well in a log as on a terminal.

use super::queue::Queue;
use super::{MAX_WAIT, SERVICE, load, worker};
use anstyle::{AnsiColor, Style};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;
use tidegate_control::Control;
use tidegate_store::{ChangeRecord, Filter};
use tokio::time::{Instant, MissedTickBehavior};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const BAR: Style = AnsiColor::Cyan.on_default();
const NOTE_INDENT: &str = "       ";
const ROW_EVERY: Duration = Duration::from_secs(2);

pub fn introduce(server: SocketAddr, token: &str, link: &str) -> io::Result<()> {
    let job = crate::output::seconds(worker::JOB.as_secs_f64());
    writeln!(
        anstream::stdout(),
        "{BOLD}tidegate runs the fewest workers that start every job within {MAX_WAIT}.{BOLD:#}
The server and the worker processes are real. A job takes {job}, which
tidegate has to find out.

Watch it in the dashboard (the link signs one browser in):
  {link}

Ask it why, from another terminal (Ctrl-C ends the demo):
  TIDEGATE_URL=http://{server} \\
    TIDEGATE_TOKEN={token} \\
    tidegate explain {SERVICE}

{DIM} time  jobs/s  waiting   oldest  workers{DIM:#}"
    )
}

/// Prints a row for each change of count, with its reason, and otherwise one every few seconds. It ends only when
/// the output fails.
pub async fn follow(queue: &Queue, control: &Control) -> io::Result<()> {
    let (start, mut ticks) = (Instant::now(), tokio::time::interval(Duration::from_millis(250)));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut shown_phase, mut shown_change, mut next_row) = (None, 0, ROW_EVERY);
    loop {
        let elapsed = ticks.tick().await - start;
        let phase = load::phase_at(elapsed);
        if shown_phase.replace(phase) != Some(phase) {
            writeln!(anstream::stdout(), "{BOLD}{}: {} jobs a second.{BOLD:#}", phase.caption, phase.jobs_per_second)?;
        }
        let changes = control.store().changes(&Filter { limit: 10, ..Filter::default() }).await.unwrap_or_default();
        for change in changes.iter().rev() {
            if change.id > shown_change {
                row(elapsed, queue, change.record.to, &because(&change.record))?;
                (shown_change, next_row) = (change.id, elapsed + ROW_EVERY);
            }
        }
        if let Some(status) = control.status(SERVICE).await.filter(|_| elapsed >= next_row) {
            let problem = status.problems.first().map(|problem| problem.message.as_str());
            row(elapsed, queue, status.replicas, problem.unwrap_or_default())?;
            next_row = elapsed + ROW_EVERY;
        }
    }
}

pub fn conclude(queue: &Queue) -> io::Result<()> {
    writeln!(
        anstream::stdout(),
        "\n{} jobs were done. The workers have stopped, and nothing is left behind.
Next, run `tidegate init` in your application's folder.",
        queue.figures().completed
    )
}

fn because(change: &ChangeRecord) -> String {
    format!(
        "{} from {} to {}: {}",
        if change.to > change.from { "Up" } else { "Down" },
        change.from,
        change.to,
        change.reason
    )
}

fn row(elapsed: Duration, queue: &Queue, replicas: u32, note: &str) -> io::Result<()> {
    let (seconds, load, figures) = (elapsed.as_secs(), load::phase_at(elapsed).jobs_per_second, queue.figures());
    let numbers =
        format!("{seconds:>3} s  {load:>6}  {:>7}  {:>5.1} s  {replicas:>2}", figures.waiting, figures.wait_seconds);
    let (bar, mut screen) = ("■".repeat(replicas as usize), anstream::stdout().lock());
    writeln!(screen, "{numbers} {BAR}{bar}{BAR:#}")?;
    wrap(note).iter().try_for_each(|line| writeln!(screen, "{NOTE_INDENT}{DIM}{line}{DIM:#}"))
}

/// Lines that fit a terminal of 80 columns after the indent.
fn wrap(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if NOTE_INDENT.len() + line.len() + word.len() < 79 => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines
}
